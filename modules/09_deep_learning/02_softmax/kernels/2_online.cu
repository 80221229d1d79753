// Finds the largest element and the sum in one pass. The sum is kept relative to the largest so far, and is rescaled
// whenever a larger one turns up: that is ExpSum::add, in exp_sum.cuh.
//
// Launch: a thread for each row.

#include "exp_sum.cuh"
#include "floats.cuh"

extern "C" __global__ void online(const Float* x, Float* y, size_t rows, int cols) {
    const size_t row = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    x += row * cols;
    y += row * cols;

    ExpSum total;
    for (int i = 0; i < cols; i++) total.add(to_float(x[i]));

    const float scale = 1 / total.sum;
    for (int i = 0; i < cols; i++) y[i] = from_float<Float>(quick_exp(to_float(x[i]) - total.max) * scale);
}
