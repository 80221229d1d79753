// The gradient of w. There are few weights, and each has a long sum, over every pixel of every image. So a whole block
// shares each sum.
//
// Launch: a block for each element of dw.

#include "definition.cuh"
#include "warp.cuh"

extern "C" __global__ void direct(Layer layer, const float* x, const float* dy, float* dw) {
    const float sum = block_sum(weight_gradient_at(layer, x, dy, blockIdx.x, threadIdx.x, blockDim.x));
    if (threadIdx.x == 0) dw[blockIdx.x] = sum;
}
