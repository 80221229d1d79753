// The gradient of softmax needs only its output: dx = y * (dy - sum(y * dy)). One pass finds the sum, and a second
// reads both rows again.
//
// Launch: a block for each row.

#include "floats.cuh"
#include "warp.cuh"

extern "C" __global__ void backward_two_passes(const Float* y, const Float* dy, Float* dx, size_t rows, int cols) {
    y += size_t(blockIdx.x) * cols;
    dy += size_t(blockIdx.x) * cols;
    dx += size_t(blockIdx.x) * cols;

    float own = 0;
    for (int i = threadIdx.x; i < cols; i += blockDim.x) own += to_float(y[i]) * to_float(dy[i]);
    const float mean_dy = block_sum(own);

    for (int i = threadIdx.x; i < cols; i += blockDim.x) {
        dx[i] = from_float<Float>(to_float(y[i]) * (to_float(dy[i]) - mean_dy));
    }
}
