// New: a thread adds up many products by itself first. The block's sum and its atomic are then paid for only rarely.
//
// Launch: blocks of THREADS threads, one for each THREADS * LOADS elements.

#include "warp.cuh"

constexpr int THREADS = 512;
constexpr int LOADS = 32;

extern "C" __global__ void coarsened(const float* a, const float* b, float* result, size_t n) {
    const size_t first = size_t(blockIdx.x) * THREADS * LOADS + threadIdx.x;
    float sum = 0.0f;
    for (int load = 0; load < LOADS; load++) {
        // A thread's elements lie THREADS apart, so that in each turn a warp reads 32 neighbours.
        const size_t i = first + load * THREADS;
        if (i < n) sum += a[i] * b[i];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(result, sum);
}
