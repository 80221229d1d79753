// What the first four rungs share. Each scans one tile of TILE elements for each block of THREADS threads. To join the
// tiles, the host has `tile_totals` add each one up, scans those totals, and hands the result back as `carries`.
#pragma once

#include "warp.cuh"

// The index of this block's element `i` in the whole array.
__device__ __forceinline__ size_t in_array(int i) { return size_t(blockIdx.x) * TILE + i; }

__device__ __forceinline__ unsigned load(const unsigned* x, size_t n, int i) {
    return in_array(i) < n ? x[in_array(i)] : 0;
}

// The sum of all the tiles before this one.
__device__ __forceinline__ unsigned carry(const unsigned* carries) { return blockIdx.x > 0 ? carries[blockIdx.x] : 0; }

extern "C" __global__ void tile_totals(const unsigned* x, unsigned* totals, size_t n) {
    unsigned sum = 0;
#pragma unroll
    for (int i = 0; i < TILE; i += THREADS) sum += load(x, n, i + threadIdx.x);
    sum = block_sum(sum);
    if (threadIdx.x == 0) totals[blockIdx.x] = sum;
}
