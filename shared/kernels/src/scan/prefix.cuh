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

// Writes the prefix sums of four neighbours to y, or only the first `count` of them unless they go `as_one`.
__device__ __forceinline__ void store_sums(unsigned* y, int count, bool as_one, uint4 four, unsigned before,
                                           bool exclusive) {
    const unsigned b = before + four.x, c = b + four.y, d = c + four.z;
    const uint4 sums = exclusive ? uint4{before, b, c, d} : uint4{b, c, d, d + four.w};
    if (as_one) {
        *reinterpret_cast<uint4*>(y) = sums;
    } else {
        if (count > 0) y[0] = sums.x;
        if (count > 1) y[1] = sums.y;
        if (count > 2) y[2] = sums.z;
        if (count > 3) y[3] = sums.w;
    }
}
