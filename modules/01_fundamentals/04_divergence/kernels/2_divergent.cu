// Even elements take one path and odd ones another. Thread i has element i, so every warp has lanes on both sides of
// the branch. It runs one side with half its lanes idle, and then the other.
#include "paths.cuh"

extern "C" __global__ void divergent(const unsigned* x, unsigned* y, size_t n, int rounds) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned value = x[i];
    if (i % 2 == 0) {
        value = even_path(value, rounds);
    } else {
        value = odd_path(value, rounds);
    }
    y[i] = value;
}
