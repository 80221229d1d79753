// What the rungs on tensor cores share. Tiles, operands and the layout of sums are the library's: see fragments.cuh.
#pragma once

#include "layer.cuh"
#include "mma_tiles.cuh"
#include "tma.cuh"

constexpr int NO_ROW = -1;

// Shares a tile among the COPIERS threads of a block, in chunks of 16 bytes. Calls body(y, d, its place in the tile)
// for each of this thread's, which is in row y from column d.
template <int COPIERS, int ROWS, class Body>
__device__ __forceinline__ void for_each_chunk(Tile<ROWS>& tile, Body body) {
    constexpr int IN_A_ROW = ROW_BYTES / 16;
    const int y = threadIdx.x % COPIERS / IN_A_ROW, d = threadIdx.x % IN_A_ROW * PACK;
#pragma unroll
    for (int down = 0; down < ROWS; down += COPIERS / IN_A_ROW) {
        // The swizzle repeats every eight rows.
        body(y + down, d, tile.at(y + down % 8, d * sizeof(Float)) + down / 8 * 8 * TILE_BYTES);
    }
}

// Starts to fill a tile with the rows from `first`. Those from `end` arrive as zeros, and so do the columns past SIZE.
template <int COPIERS, int ROWS>
__device__ __forceinline__ void start_run(Tile<ROWS>& tile, Rows<const Float> from, int first, int end) {
    const Float* corner = from[first];
    for_each_chunk<COPIERS>(tile, [&](int y, int d, char* place) {
        copy_async<16>(place, corner + y * from.stride + d, y < end - first && d < SIZE);
    });
}

// A gather: row y of each tile comes from row source(y) of its array, which is shaped as Q. NO_ROW gives zeros.
template <int COPIERS, int COUNT, int ROWS, class Source>
__device__ __forceinline__ void start_gather(Tile<ROWS> (&tiles)[COUNT], const Float* const (&arrays)[COUNT],
                                             Source source) {
    for_each_chunk<COPIERS>(tiles[0], [&](int y, int d, char* place) {
        const int row = source(y);
        for (int i = 0; i < COUNT; i++) {
            const Float* from = arrays[i] + d + size_t(unsigned(row)) * SIZE;
            copy_async<16>(place + i * sizeof(Tile<ROWS>), from, row != NO_ROW && d < SIZE);
        }
    });
}

// Sets the dot products that are outside each row's columns to -inf, whose weight is 0.
template <int COUNT>
__device__ __forceinline__ void hide_outside(float (&dots)[COUNT], const int (&first)[2], const int (&end)[2]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        if (column_of(i) < first[half_of(i)] || column_of(i) >= end[half_of(i)]) dots[i] = -infinity();
    }
}

// Calls body(half, d, left, right) for each pair of a lane's sums that lies in columns d and d + 1 of a real row.
template <class Body>
__device__ __forceinline__ void for_each_pair(const float (&sums)[HEAD / 2], const int (&rows)[2], Body body) {
#pragma unroll
    for (int i = 0; i < SIZE / 2; i += 2) {
        if (rows[half_of(i)] != NO_ROW) body(half_of(i), column_of(i), sums[i], sums[i + 1]);
    }
}

// The attention of a warp's 16 rows, while their keys pass by.
struct RunningAttention {
    // The base need only rise when a score passes it by this much, so after the first tile rescaling is rare.
    static constexpr float SLACK = 8;
    WarpSoftmax softmax{0, 0, SLACK};
    float sums[HEAD / 2] = {};

    // Turns dot products into weights, and rescales the sums to match them.
    template <int KEYS>
    __device__ __forceinline__ void weigh(Operand<KEYS>& weights, float (&dots)[KEYS / 2], float scale) {
        Problem unmasked{};
        unmasked.scale = scale;
        softmax.weigh(dots, unmasked, 0, false);
        if (__any_sync(ALL_LANES, softmax.shrink[0] != 1 || softmax.shrink[1] != 1)) scale_rows(sums, softmax.shrink);
        round_pairs(weights, dots);
    }

    // Writes the outputs and bases of the lane's two rows.
    template <class Out>
    __device__ __forceinline__ void store(Out* outs, float* bases, const int (&rows)[2]) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            OnlineSoftmax& row = softmax.rows[half];
            for (int lane = 1; lane < 4; lane *= 2) row.sum += __shfl_xor_sync(ALL_LANES, row.sum, lane);
            if (threadIdx.x % 4 == 0 && rows[half] != NO_ROW) bases[rows[half]] = row.top + log2f(row.sum);
        }
        scale_rows(sums, {softmax.rows[0].normaliser(), softmax.rows[1].normaliser()});
        for_each_pair(sums, rows, [&](int half, int d, float left, float right) {
            store_pack(outs + size_t(rows[half]) * SIZE + d, {left, right});
        });
    }

    __device__ __forceinline__ void store(const Layer& layer, int branch, const int (&rows)[2]) {
        store(layer.outs + layer.in_branch(branch, 0) * SIZE, layer.bases + layer.in_branch(branch, 0), rows);
    }
};

// A tile of compressed keys that starts at key 4b - 1 holds all five keys of this many blocks from b.
template <int KEYS>
constexpr int BLOCKS_SCORED = KEYS / KEYS_IN_BLOCK - 1;

// Sums such a tile's weights into its blocks, and calls body(half, the block's place in the tile, its importance). Two
// lanes hold a block's first four keys, and the next lane its fifth.
template <int COUNT, class Body>
__device__ __forceinline__ void pool_into_blocks(const float (&weights)[COUNT], Body body) {
    const int lane = threadIdx.x % 4;
#pragma unroll
    for (int i = 0; i < COUNT; i += 2) {
        const float own = (lane % 2 + 1) * weights[i] + 2 * weights[i + 1];
        const float offered = lane == 0 ? weights[(i + 4) % COUNT] : weights[i];
        const float sum = own + __shfl_xor_sync(ALL_LANES, own, 1) + __shfl_sync(ALL_LANES, offered, lane + 1, 4);
        const int block = column_of(i) / KEYS_IN_BLOCK;
        if (lane % 2 == 1 && block < BLOCKS_SCORED<2 * COUNT>) body(half_of(i), block, sum);
    }
}
