// The length of a vector, for every thread of a block of THREADS.
#pragma once

#include "warp.cuh"

template <int COUNT, int THREADS>
__device__ float length_of(const float* __restrict__ vector) {
    float total = 0;
#pragma unroll 20
    for (int i = threadIdx.x; i < COUNT; i += THREADS) total += vector[i] * vector[i];
    return sqrtf(block_sum(total));
}
