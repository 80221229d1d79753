// Blocks of several warps that share each tile of passing rows. Their products are Hopper's wgmma if the host sets
// WGMMA, and otherwise mma.sync under the same names. Both leave their sums in the same lanes.
#pragma once

#include "tiles.cuh"

#if WGMMA
#include "wgmma_tiles.cuh"
#else
constexpr int WARPGROUP = 128, WARPGROUP_ROWS = 64;

template <int OWN, int ROWS>
__device__ __forceinline__ void start_dots(float (&dots)[ROWS / 2], Tile<OWN>& own, int row0, Tile<ROWS>& passing) {
    Operand<HEAD> operand;
    load_operand(operand, own, row0 + threadIdx.x % WARPGROUP / WARP_SIZE * WARP_ROWS);
    dot_products(dots, operand, passing);
}

template <int ROWS>
__device__ __forceinline__ void start_weighted(float (&sums)[HEAD / 2], Operand<ROWS>& weights, Tile<ROWS>& passing) {
    add_weighted(sums, weights, passing);
}

// mma.sync does not run in the background.
template <int LATER = 0, int COUNT>
__device__ __forceinline__ void wait_for(float (&)[COUNT]) {}
template <int COUNT>
__device__ __forceinline__ void pin(float (&)[COUNT]) {}
#endif

// Which of the block's own rows is the lane's upper (0) or lower (1) one.
__device__ __forceinline__ int own_row(int half) { return threadIdx.x / WARP_SIZE * WARP_ROWS + row_of_half(half); }

// Double buffering: load(stage, i) starts to fill a stage with tile i, while use(stage, i) works on the one before.
// Copies that were started before the call land with the first tile.
template <class Stage, class Load, class Use>
__device__ __forceinline__ void for_each_stage(Stage (&stages)[2], int tiles, Load load, Use use) {
    load(stages[0], 0);
#pragma unroll 1
    for (int i = 0; i < tiles; i++) {
        commit_copies();
        wait_for_copies();
        if (WGMMA) publish_to_tma();  // wgmma reads shared memory by the same path as TMA.
        __syncthreads();              // This stage has landed, and everyone is done with the other.
        if (i + 1 < tiles) load(stages[(i + 1) % 2], i + 1);
        use(stages[i % 2], i);
    }
}

// ROWS neighbouring rows of a group, whatever its size: all the heads of one token, then those of the next. In the
// compressed branch and the window, each sees a run of keys that is nearly its neighbours'.
template <int ROWS>
struct Band {
    const Layer& layer;
    Group group;
    int branch, first_row;
    Seen oldest, newest;  // What its first and its last token see.

    // Late rows have the most keys, so they go first, and short blocks fill the end of the launch.
    __device__ Band(const Layer& layer, int branch) : layer(layer), branch(branch) {
        __builtin_assume(branch != SELECTED && !layer.positions);
        unsigned number = blockIdx.x;
        group = layer.group(take_digit(number, layer.batch * GROUPS));
        first_row = (pieces_of(ROWS, layer.queries * GROUP) - 1 - number) * ROWS;
        oldest = seen_by(0), newest = seen_by(ROWS - 1);
    }

    __device__ int query_of(int y) const { return unsigned(first_row + y) / GROUP; }
    __device__ Seen seen_by(int y) const { return layer.seen(branch, group, min(query_of(y), layer.queries - 1)); }
    __device__ int row(int y) const {
        const int row = layer.row(group, query_of(y), unsigned(first_row + y) % GROUP);
        return query_of(y) < layer.queries ? row : NO_ROW;
    }

    // Starts to copy its rows of arrays shaped as Q. A block has two threads for each row.
    template <int COUNT>
    __device__ __forceinline__ void start_own(Tile<ROWS> (&tiles)[COUNT], const Float* const (&arrays)[COUNT]) const {
        start_gather<2 * ROWS>(tiles, arrays, [&](int y) { return row(y); });
    }

    // Calls use(keys, values, the first key's number) for each tile of keys that any row sees.
    template <int KEYS, class Use>
    __device__ __forceinline__ void for_each_tile(Tile<KEYS> (&stages)[2][2], Use use) const {
        const Rows<const Float> k = layer.keys(0, branch, group), v = layer.keys(1, branch, group);
        // Rows that see nothing still take a tile, all of it hidden.
        const int tiles = max(pieces_of(KEYS, newest.end() - oldest.first), 1);
        auto load = [&](Tile<KEYS>(&stage)[2], int i) {
            start_run<2 * ROWS>(stage[0], k, oldest.first + i * KEYS, newest.end());
            start_run<2 * ROWS>(stage[1], v, oldest.first + i * KEYS, newest.end());
        };
        for_each_stage(stages, tiles, load,
                       [&](Tile<KEYS>(&stage)[2], int i) { use(stage[0], stage[1], oldest.first + i * KEYS); });
    }

    // Masks the dot products with keys, from key0, that their row does not see. Most tiles have none.
    template <int COUNT>
    __device__ __forceinline__ void hide(float (&dots)[COUNT], int key0) const {
        if (key0 >= newest.first && key0 + 2 * COUNT <= oldest.end()) return;
        const Seen seen[2] = {seen_by(own_row(0)), seen_by(own_row(1))};
        hide_outside(dots, {seen[0].first - key0, seen[1].first - key0}, {seen[0].end() - key0, seen[1].end() - key0});
    }
};
