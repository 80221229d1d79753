// The steps of Bluestein's algorithm (bluestein.rs) that are not FFTs.

#include "complex.cuh"

// The chirp, exp(direction * pi i * j^2 / n), and the filter: its conjugate at offsets of either sign, divided by the
// padded length for the inverse FFT's sake.
//
// Launch: a thread for each of the filter's `length` points.
extern "C" __global__ void make_tables(float2* chirp, float2* filter, unsigned n, unsigned length, float direction) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= length) return;
    const unsigned long long j = min(i, length - i);  // Negative offsets lie at the far end.
    double sine = 0.0, cosine = 0.0;
    // j^2 soon has more digits than a float. Whole turns are taken off it while it is still an integer.
    if (j < n) sincospi(direction * double(j * j % (2 * n)) / n, &sine, &cosine);
    if (i < n) chirp[i] = {float(cosine), float(sine)};
    filter[i] = {float(cosine) / length, -float(sine) / length};
}

constexpr int THREADS = 256, LOADS = 4;

// Multiplies the signals by a table of factors, and pads them with zeros or cuts them short:
// y[signal][i] = x[signal][i] * factors[i]. The longer of the two lengths is 2^log_length.
//
// Launch: a block of THREADS threads for every THREADS * LOADS of the longer side's `points`.
extern "C" __global__ void __launch_bounds__(THREADS)
    bluestein(const float2* __restrict__ x, const float2* __restrict__ factors, float2* __restrict__ y, size_t points,
              unsigned log_length, unsigned x_length, unsigned y_length) {
    const size_t first = size_t(blockIdx.x) * THREADS * LOADS + threadIdx.x;
    const unsigned mask = (1u << log_length) - 1, shorter = min(x_length, y_length);
    float2 value[LOADS], factor[LOADS];
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
        const size_t point = first + load * THREADS;
        const unsigned i = point & mask;
        const bool is_read = point < points && i < shorter;
        value[load] = is_read ? x[(point >> log_length) * x_length + i] : float2{};
        factor[load] = is_read ? factors[i] : float2{};
    }
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
        const size_t point = first + load * THREADS;
        const unsigned i = point & mask;
        if (point < points && i < y_length) y[(point >> log_length) * y_length + i] = value[load] * factor[load];
    }
}
