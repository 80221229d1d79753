// The lanes of a warp take a row's elements in turn, so that their loads are neighbours. Each lane ends up with a sum
// relative to its own largest element, and rescales it to the warp's before they are added.
//
// Launch: a warp for each row.

#include "exp_sum.cuh"
#include "floats.cuh"
#include "warp.cuh"

extern "C" __global__ void warp_per_row(const Float* x, Float* y, size_t rows, int cols) {
    const size_t row = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) / WARP_SIZE;
    const int lane = threadIdx.x % WARP_SIZE;
    if (row >= rows) return;  // The whole warp leaves, so no shuffle misses a lane.
    x += row * cols;
    y += row * cols;

    ExpSum own;
    for (int i = lane; i < cols; i += WARP_SIZE) own.add(to_float(x[i]));
    const float largest = warp_max(own.max);
    const float scale = 1 / warp_sum(own.sum * quick_exp(own.max - largest));

    for (int i = lane; i < cols; i += WARP_SIZE) y[i] = from_float<Float>(quick_exp(to_float(x[i]) - largest) * scale);
}
