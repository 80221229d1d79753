// Reduces a block's tile of THREADS * LOADS * 4 elements, most of the way within each thread.
#pragma once

#include "operation.cuh"
#include "warp.cuh"

constexpr int THREADS = 1024;
constexpr int LOADS = 16;
constexpr int TILE = THREADS * LOADS * 4;

// Every thread of the block must call it, and all get the result. `x` must start at a multiple of 16 bytes.
__device__ __forceinline__ float reduce_tile(const float* x, size_t n) {
    const size_t start = size_t(blockIdx.x) * TILE;
    float value = NEUTRAL;
    if (start + TILE <= n) {
        // With no test between them, the compiler is free to start later loads before the first has arrived.
        const float4* quads = reinterpret_cast<const float4*>(x + start) + threadIdx.x;
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            const float4 quad = quads[load * THREADS];
            value = combine(value, combine(combine(quad.x, quad.y), combine(quad.z, quad.w)));
        }
    } else {
        // Only the last block can be short.
        for (size_t i = start + threadIdx.x; i < n; i += THREADS) value = combine(value, x[i]);
    }
    return block_reduce(value, combine);
}
