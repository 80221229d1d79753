// New: runs shorter than a tile never leave the chip. A block sorts its whole tile in shared memory, which turns the
// first log2(THREADS) + 1 trips through global memory into one.
//
// Launch: `block_sort` with a block for each tile, and then the second rung's passes from a width of TILE.

#include "2_tiled.cu"

extern "C" __global__ void __launch_bounds__(THREADS) block_sort(const Item* from, Item* to, int n) {
    __shared__ Item tile[TILE];
    const int start = blockIdx.x * TILE, count = min(n - start, TILE), first = threadIdx.x * RUN;
    load_tile(tile, count, [&](int i) { return from[start + i]; });

    Item run[RUN];
    load_run(run, tile + first, RUN);
    // Given a constant, the compiler drops the test of the count from every swap.
    count == TILE ? sort_run(run, RUN) : sort_run(run, count - first);
    replace_tile(tile, run);
#pragma unroll
    for (int threads = 1; threads < THREADS; threads *= 2) {
        if (threads * RUN >= count) break;
        merge_from(first, tile, runs_around(first, threads * RUN, count), run);
        replace_tile(tile, run);
    }
    store_tile(tile, count, to + start);
}
