// New: a scan for each level of the hardware. A thread scans a run of elements alone, a warp scans its threads' totals
// by shuffles, and the block adds up its warps' totals. Nearly all additions are now a plain loop's.
//
// Launch: see tiles.cuh. TILE is an odd multiple of THREADS, so that the threads' runs start in different banks.

#include "prefix.cuh"
#include "tiles.cuh"

constexpr int RUN = TILE / THREADS;

extern "C" __global__ void hierarchical(const unsigned* x, unsigned* y, size_t n, bool exclusive,
                                        const unsigned* carries) {
    __shared__ unsigned tile[TILE];
#pragma unroll
    for (int i = 0; i < TILE; i += THREADS) tile[i + threadIdx.x] = load(x, n, i + threadIdx.x);
    __syncthreads();  // The tile was loaded in coalesced rows, and is read in runs.

    unsigned* run = tile + threadIdx.x * RUN;
    unsigned total = 0;
    for (int i = 0; i < RUN; ++i) total += run[i];
    unsigned sum = carry(carries) + block_exclusive_sum(total);
    for (int i = 0; i < RUN; ++i) {
        const unsigned own = run[i];
        run[i] = exclusive ? sum : sum + own;
        sum += own;
    }
    __syncthreads();  // It was written in runs, and is stored in rows.

    for (int i = threadIdx.x; i < TILE && in_array(i) < n; i += THREADS) y[in_array(i)] = tile[i];
}
