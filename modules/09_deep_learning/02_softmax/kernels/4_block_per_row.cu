// A whole block shares a row. Fewer rows are then under way at once, and each is done sooner, so the second pass has a
// better chance of finding it still in a cache.
//
// Launch: a block for each row.

#include "exp_sum.cuh"
#include "floats.cuh"
#include "warp.cuh"

extern "C" __global__ void block_per_row(const Float* x, Float* y, size_t rows, int cols) {
    x += size_t(blockIdx.x) * cols;
    y += size_t(blockIdx.x) * cols;

    ExpSum own;
    for (int i = threadIdx.x; i < cols; i += blockDim.x) own.add(to_float(x[i]));
    const float largest = block_max(own.max);
    const float scale = 1 / block_sum(own.sum * quick_exp(own.max - largest));

    for (int i = threadIdx.x; i < cols; i += blockDim.x) {
        y[i] = from_float<Float>(quick_exp(to_float(x[i]) - largest) * scale);
    }
}
