// The real cure: keep the branch, and deal out the work so that a warp's lanes agree. Of each 64 elements, one warp
// takes the 32 even ones and the next warp the 32 odd ones. The grid must hold an even number of warps.
#include "paths.cuh"

extern "C" __global__ void regrouped(const unsigned* x, unsigned* y, size_t n, int rounds) {
    size_t thread = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    size_t warp = thread / 32, lane = thread % 32;
    size_t i = warp / 2 * 64 + lane * 2 + warp % 2;
    if (i >= n) return;
    unsigned value = x[i];
    if (i % 2 == 0) {
        value = even_path(value, rounds);
    } else {
        value = odd_path(value, rounds);
    }
    y[i] = value;
}
