// Softmax as it is written down: find the row's largest element, sum the exponentials, and divide. Subtracting the
// largest changes nothing on paper, and keeps expf from overflowing past 88.
//
// Launch: a thread for each row.

#include "floats.cuh"

extern "C" __global__ void three_passes(const Float* x, Float* y, size_t rows, int cols) {
    const size_t row = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    x += row * cols;
    y += row * cols;

    float largest = to_float(x[0]);
    for (int i = 1; i < cols; i++) largest = fmaxf(largest, to_float(x[i]));

    float sum = 0;
    for (int i = 0; i < cols; i++) sum += expf(to_float(x[i]) - largest);

    for (int i = 0; i < cols; i++) y[i] = from_float<Float>(expf(to_float(x[i]) - largest) / sum);
}
