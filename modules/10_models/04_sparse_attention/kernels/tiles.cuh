// What the rungs on tensor cores share. Tiles, operands and the layout of sums are the library's: see fragments.cuh.
#pragma once

#include "layer.cuh"
#include "mma_tiles.cuh"
#include "tma.cuh"

constexpr int NO_ROW = -1;

// Starts to fill a tile with rows from anywhere, which is a gather. Its row y comes from `from[source(y)]`. A row whose
// source is NO_ROW arrives as zeros, and so do the columns past SIZE. All COPIERS threads of the block call this.
template <int COPIERS, int ROWS, class Source>
__device__ __forceinline__ void start_gather(Tile<ROWS>& tile, Rows<const Float> from, Source source) {
    constexpr int IN_A_ROW = ROW_BYTES / 16;
    const int first = threadIdx.x / IN_A_ROW, d = threadIdx.x % IN_A_ROW * Pack<Float>::SIZE;
#pragma unroll
    for (int down = 0; down < ROWS; down += COPIERS / IN_A_ROW) {
        const int row = source(first + down);
        const Float* address = from.first + d + 1ull * unsigned(row) * unsigned(from.stride);
        copy_async<16>(tile.at(first + down, d * sizeof(Float)), address, row != NO_ROW && d < SIZE);
    }
}

// The same for neighbouring rows, those from `first` that are before `end`.
template <int COPIERS, int ROWS>
__device__ __forceinline__ void start_run(Tile<ROWS>& tile, Rows<const Float> from, int first, int end) {
    start_gather<COPIERS>(tile, from, [&](int y) { return first + y < end ? first + y : NO_ROW; });
}

// An array shaped as Q.
__device__ __forceinline__ Rows<const Float> all_rows(const Float* array) { return {array, SIZE, 0}; }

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
    // The base need only rise when a score passes it by this much, so after the first tile the sums seldom shrink.
    static constexpr float SLACK = 8;
    WarpSoftmax softmax{0, 0, SLACK};
    float sums[HEAD / 2] = {};

    // Turns dot products into weights, and shrinks the sums to match them.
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
