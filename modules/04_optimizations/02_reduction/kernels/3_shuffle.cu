// New: the lanes of a warp read each other's registers. That takes no shared memory and no barrier, so only one value
// from each warp needs either.
//
// Launch: blocks of 256 threads, one for each 256 elements. Each writes one element of `out`, so the host launches the
// kernel again on those, until one is left.

#include "operation.cuh"

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;

// Combines the values of the first `lanes` lanes, and leaves the result in lane 0. The whole warp must call it.
__device__ float fold_lanes(float value, int lanes) {
    for (int stride = lanes / 2; stride > 0; stride /= 2) {
        value = combine(value, __shfl_down_sync(0xffffffff, value, stride));
    }
    return value;
}

extern "C" __global__ void shuffle(const float* x, float* out, size_t n) {
    __shared__ float of_warp[WARPS];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const size_t i = size_t(blockIdx.x) * THREADS + threadIdx.x;

    float value = fold_lanes(i < n ? x[i] : NEUTRAL, 32);
    if (lane == 0) of_warp[warp] = value;
    __syncthreads();  // Every warp has written its result before the first reads them.

    if (warp == 0) {
        value = fold_lanes(lane < WARPS ? of_warp[lane] : NEUTRAL, WARPS);
        if (lane == 0) out[blockIdx.x] = value;
    }
}
