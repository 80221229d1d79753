// Prefix sums over a warp or a block. Every thread of the warp or block must make the call.
#pragma once

#include "warp.cuh"

// The sum over this lane and those before it: Kogge-Stone, with shuffles in place of shared memory.
__device__ __forceinline__ unsigned warp_inclusive_sum(unsigned value) {
#pragma unroll
    for (int distance = 1; distance < WARP_SIZE; distance *= 2) {
        const unsigned earlier = __shfl_up_sync(ALL_LANES, value, distance);
        if (threadIdx.x % WARP_SIZE >= distance) value += earlier;
    }
    return value;
}

// The sum over the threads before this one. A barrier must stand between two calls.
__device__ __forceinline__ unsigned block_exclusive_sum(unsigned value) {
    __shared__ unsigned of_warp[WARP_SIZE];
    const int lane = threadIdx.x % WARP_SIZE, warp = threadIdx.x / WARP_SIZE;
    const unsigned in_warp = warp_inclusive_sum(value);
    if (lane == WARP_SIZE - 1) of_warp[warp] = in_warp;
    __syncthreads();  // Every warp has written its total.
    return warp_sum(lane < warp ? of_warp[lane] : 0) + in_warp - value;
}
