// New: co-ranks on two levels. Those of the tiles' edges say which pieces of A and B make each tile of the output. A
// block copies just these to shared memory, and its threads search and merge there. Global memory sees whole rows only.
//
// Launch: as the first rung until the width is TILE. From then on, `partition` with a thread for each tile, and `tiled`
// with a block for each.

#include "1_co_rank.cu"
#include "tile.cuh"

extern "C" __global__ void partition(const Item* from, int* co_ranks, int n, int width) {
    const int tile = blockIdx.x * THREADS + threadIdx.x;
    if (tile > (n - 1) / TILE) return;
    const Runs runs = runs_around(tile * TILE, width, n);
    co_ranks[tile] = co_rank_of(tile * TILE - runs.start, from, runs);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    tiled(const Item* from, Item* to, int n, int width, const int* co_ranks) {
    __shared__ Item tile[TILE];
    const int first = blockIdx.x * TILE, count = min(n - first, TILE);
    const Runs runs = runs_around(first, width, n);
    // The last tile of a merge takes all that is left of A.
    const int a_before = co_ranks[blockIdx.x];
    const int a_count = (first + count == runs.end ? runs.middle - runs.start : co_ranks[blockIdx.x + 1]) - a_before;
    const int a = runs.start + a_before, b = runs.middle + (first - a);
    load_tile(tile, count, [&](int i) { return from[i + (i < a_count ? a : b - a_count)]; });

    Item run[RUN];
    merge_from(threadIdx.x * RUN, tile, {0, a_count, count}, run);
    replace_tile(tile, run);
    store_tile(tile, count, to + first);
}
