// A tree in shared memory: neighbours are combined, then values 2 apart, then 4 apart, and so on. The threads that work
// are scattered over the block, so for five steps every warp has to run, with more and more of its lanes idle.
//
// Launch: blocks of 256 threads, one for each 256 elements. Each writes one element of `out`, so the host launches the
// kernel again on those, until one is left.

#include "operation.cuh"

constexpr int THREADS = 256;

extern "C" __global__ void interleaved(const float* x, float* out, size_t n) {
    __shared__ float values[THREADS];
    const int thread = threadIdx.x;
    const size_t i = size_t(blockIdx.x) * THREADS + thread;
    values[thread] = i < n ? x[i] : NEUTRAL;

    for (int stride = 1; stride < THREADS; stride *= 2) {
        __syncthreads();  // The last step's values are written before this step reads them.
        if (thread % (2 * stride) == 0) values[thread] = combine(values[thread], values[thread + stride]);
    }
    if (thread == 0) out[blockIdx.x] = values[0];
}
