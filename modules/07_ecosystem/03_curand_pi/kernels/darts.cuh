// What both ways of estimating pi share.
#pragma once

#include "warp.cuh"

// The roundings are spelled out, so that the CPU can repeat them and get the very same count.
__device__ inline bool is_inside(float x, float y) { return fmaf(x, x, __fmul_rn(y, y)) <= 1.0f; }

// Adds every thread's count to the total, with one atomic for the block.
__device__ inline void add_to_total(unsigned long long* total, unsigned long long count) {
    count = block_sum(count);
    if (threadIdx.x == 0) atomicAdd(total, count);
}
