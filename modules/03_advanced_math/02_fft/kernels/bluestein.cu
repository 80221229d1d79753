// The three steps of Bluestein's algorithm that are not FFTs. Each multiplies the signals by a table of factors, and
// pads them with zeros or cuts them short: y[signal][i] = x[signal][i] * factors[i].
//
// Launch: a thread for each of y's `points`.

#include "complex.cuh"

extern "C" __global__ void bluestein(const float2* x, const float2* factors, float2* y, size_t points,
                                     unsigned x_length, unsigned y_length) {
    const size_t point = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (point >= points) return;
    const size_t signal = point / y_length;
    const unsigned i = point - signal * y_length;
    y[point] = i < x_length ? x[signal * x_length + i] * factors[i] : float2{};
}
