// What a real signal needs beside a complex transform, where mixed_radix.cu cannot do it on the way.
//
// Launch: a thread for each of the `jobs`. The first two have n / 2 + 1 for each signal, and the others n.

#include "real.cuh"

struct Job {
    size_t index, signal;
    unsigned k;

    __device__ Job(unsigned each)
        : index(size_t(blockIdx.x) * blockDim.x + threadIdx.x), signal(index / each), k(index - signal * each) {}
};

// From the transform of n pairs to the n + 1 frequencies of the real signal.
extern "C" __global__ void from_pairs(const float2* z, float2* y, size_t jobs, unsigned n) {
    const auto [index, signal, k] = Job(n / 2 + 1);
    if (index < jobs) untangle(z[signal * n + k], z[signal * n + (k ? n - k : 0)], k, n, y + signal * (n + 1));
}

// The inverse, to twice the pairs' transform. The first and last frequencies are real, whatever y says.
extern "C" __global__ void to_pairs(const float2* y, float2* z, size_t jobs, unsigned n) {
    const auto [index, signal, k] = Job(n / 2 + 1);
    if (index >= jobs) return;
    float2 low = y[signal * (n + 1) + k], high = conjugate(y[signal * (n + 1) + n - k]);
    if (k == 0) low.y = high.y = 0;
    const float2 even = low + high, odd = (low - high) * twiddle(k, 2 * n, -FORWARD), i_odd = {-odd.y, odd.x};
    z[signal * n + k] = even + i_odd;
    if (k > 0 && 2 * k != n) z[signal * n + n - k] = conjugate(even - i_odd);
}

// An odd number of points makes no pairs. Its inverse takes the whole spectrum, and keeps the real parts.
extern "C" __global__ void mirror(const float2* y, float2* z, size_t jobs, unsigned n) {
    const auto [index, signal, k] = Job(n);
    if (index >= jobs) return;
    const float2 value = y[signal * (n / 2 + 1) + min(k, n - k)];
    z[index] = {value.x, k == 0 ? 0 : k < n - k ? value.y : -value.y};
}

extern "C" __global__ void real_parts(const float2* z, float* x, size_t jobs, unsigned n) {
    const size_t index = Job(n).index;
    if (index < jobs) x[index] = z[index].x;
}
