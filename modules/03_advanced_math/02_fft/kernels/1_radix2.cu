// The textbook FFT (Cooley and Tukey). Put the points in bit-reversed order; then each stage joins neighbouring
// transforms of length `done` into ones twice as long, in place. A stage needs all of the last, so each is a launch.
//
// Launch: `bit_reverse` with a thread for each point, then `radix2` with a thread for each pair, for done = 1, 2, 4...
// `points` counts those of the whole batch.

#include "complex.cuh"

extern "C" __global__ void bit_reverse(const float2* x, float2* y, size_t points, unsigned n) {
    const size_t point = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (point >= points) return;
    const unsigned i = point & (n - 1);
    y[point] = x[point - i + (__brev(i) >> __clz(n - 1))];
}

extern "C" __global__ void radix2(float2* y, size_t points, unsigned done, float direction) {
    const size_t pair = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (pair >= points / 2) return;
    const unsigned k = pair & (done - 1);
    float2* at = y + 2 * (pair - k) + k;

    // A butterfly: frequency k of the even points and of the odd points gives frequencies k and k + done of them all.
    const float2 even = at[0], odd = at[done] * twiddle(k, 2 * done, direction);
    at[0] = even + odd;
    at[done] = even - odd;
}
