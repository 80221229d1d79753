// New: a warp adds up its 32 products in registers, and only one lane goes to the result.
//
// Launch: blocks of 256 threads, one for each 256 elements.

#include "warp.cuh"

extern "C" __global__ void per_warp(const float* a, const float* b, float* result, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    // A thread past the end must not return: the warp's sum needs all 32 lanes.
    const float sum = warp_sum(i < n ? a[i] * b[i] : 0.0f);
    if (threadIdx.x % WARP_SIZE == 0) atomicAdd(result, sum);
}
