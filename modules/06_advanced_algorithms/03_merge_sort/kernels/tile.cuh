// Moves a block's tile of `count` items. Global memory is met in coalesced rows, and each thread works on a run.
#pragma once

#include "merge.cuh"

template <class Fetch>
__device__ __forceinline__ void load_tile(Item* tile, int count, Fetch fetch) {
    // All the loads start before any is used. Past the end they repeat the last item, so none needs a branch.
    Item loaded[RUN];
#pragma unroll
    for (int row = 0; row < RUN; ++row) loaded[row] = fetch(min(row * THREADS + int(threadIdx.x), count - 1));
#pragma unroll
    for (int row = 0; row < RUN; ++row) tile[row * THREADS + threadIdx.x] = loaded[row];
    __syncthreads();  // The whole tile is there.
}

__device__ __forceinline__ void replace_tile(Item* tile, const Item (&run)[RUN]) {
    __syncthreads();  // Nobody is still reading the old tile.
    store_run(run, tile + threadIdx.x * RUN, RUN);
    __syncthreads();  // The new one is complete.
}

__device__ __forceinline__ void store_tile(const Item* tile, int count, Item* to) {
    const int t = threadIdx.x;
    to += t;
#pragma unroll
    for (int i = 0; i < TILE; i += THREADS) {
        if (i < count - t) to[i] = tile[i + t];
    }
}
