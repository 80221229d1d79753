// New: four floats in each load, so the same bytes take a quarter as many load instructions.
//
// Launch: blocks of THREADS threads, one for each THREADS * LOADS * 4 elements. The arrays must start at a multiple of
// 16 bytes.

#include "warp.cuh"

constexpr int THREADS = 512;
constexpr int LOADS = 8;

extern "C" __global__ void vectorized(const float* a, const float* b, float* result, size_t n) {
    const size_t start = size_t(blockIdx.x) * THREADS * LOADS * 4;
    float sum = 0.0f;
    if (start + THREADS * LOADS * 4 <= n) {
        // With no test between them, the compiler is free to start later loads before the first has arrived.
        const float4* a_quads = reinterpret_cast<const float4*>(a + start) + threadIdx.x;
        const float4* b_quads = reinterpret_cast<const float4*>(b + start) + threadIdx.x;
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            const float4 x = a_quads[load * THREADS], y = b_quads[load * THREADS];
            sum += x.x * y.x + x.y * y.y + x.z * y.z + x.w * y.w;
        }
    } else {
        // Only the last block can be short.
        for (size_t i = start + threadIdx.x; i < n; i += THREADS) sum += a[i] * b[i];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(result, sum);
}
