// New: each stage writes to another array, and sorts a little as it goes (Stockham), so no bit reversal is needed.
// Every stage reads the same way: neighbouring threads take neighbouring points from the two halves of a signal.
//
// Launch: a thread for each pair of points, for done = 1, 2, 4..., with each launch's y as the next one's x.

#include "complex.cuh"

extern "C" __global__ void stockham(const float2* x, float2* y, size_t points, unsigned n, unsigned done,
                                    float direction) {
    const size_t pair = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (pair >= points / 2) return;
    const unsigned j = pair & (n / 2 - 1), k = j & (done - 1);
    const float2* from = x + 2 * (pair - j) + j;
    float2* to = y + 2 * (pair - k) + k;

    const float2 even = from[0], odd = from[n / 2] * twiddle(k, 2 * done, direction);
    to[0] = even + odd;
    to[done] = even - odd;
}
