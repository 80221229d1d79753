// The tempting cure: compute both sides and pick one. No lane idles now, but each throws half its work away, so the
// warp runs as many instructions as before.
#include "paths.cuh"

extern "C" __global__ void branchless(const unsigned* x, unsigned* y, size_t n, int rounds) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned if_even = even_path(x[i], rounds);
    unsigned if_odd = odd_path(x[i], rounds);
    y[i] = i % 2 == 0 ? if_even : if_odd;
}
