// New: each step folds the upper half onto the lower. The threads that work are neighbours, so whole warps drop out.
//
// Launch: blocks of 256 threads, one for each 256 elements. Each writes one element of `out`, so the host launches the
// kernel again on those, until one is left.

#include "operation.cuh"

constexpr int THREADS = 256;

extern "C" __global__ void sequential(const float* x, float* out, size_t n) {
    __shared__ float values[THREADS];
    const int thread = threadIdx.x;
    const size_t i = size_t(blockIdx.x) * THREADS + thread;
    values[thread] = i < n ? x[i] : NEUTRAL;

    for (int stride = THREADS / 2; stride > 0; stride /= 2) {
        __syncthreads();  // The last step's values are written before this step reads them.
        if (thread < stride) values[thread] = combine(values[thread], values[thread + stride]);
    }
    if (thread == 0) out[blockIdx.x] = values[0];
}
