// GELU as PyTorch defines it, x · Φ(x), with one thread for each element. Whatever type is stored, the arithmetic is in
// float, and the result is rounded once.
//
// Launch: blocks of THREADS threads, one thread for each element.

#include "floats.cuh"

extern "C" __global__ void scalar(const Float* x, Float* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * THREADS + threadIdx.x;
    if (i >= n) return;
    const float value = to_float(x[i]);
    y[i] = from_float<Float>(0.5f * value * (1 + erff(value * 0.70710678f)));
}
