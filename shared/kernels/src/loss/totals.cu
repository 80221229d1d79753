// Adds up what the loss kernels leave. Each block gives one sum, and the host launches again until there is only one.
// With no atomics the order of the additions is fixed, so the same input always gives the same bits.
//
// Launch: blocks of THREADS threads, one for each SPAN elements, and one at least. `totals` may start early.

#include "dependent_launch.cuh"
#include "warp.cuh"

// The sum of this block's share of term(0), ..., term(n - 1).
template <class Term>
__device__ __forceinline__ float sum_span(size_t n, Term term) {
    const size_t first = size_t(blockIdx.x) * SPAN;
    const int length = min(size_t(SPAN), n - first);
    float sum = 0;
#pragma unroll
    for (int step = 0; step < SPAN / THREADS; step++) {
        const int i = step * THREADS + threadIdx.x;
        sum += i < length ? term(first + i) : 0;
    }
    return block_sum(sum);
}

// Divides by `*counted`, or by `divisor` if that is null.
extern "C" __global__ void __launch_bounds__(THREADS)
    totals(const float* terms, float* sums, size_t n, const float* counted, float divisor) {
    allow_next_kernel();
    wait_for_last_kernel();
    if (counted) divisor = *counted;
    const float sum = sum_span(n, [=](size_t i) { return terms[i]; });
    if (threadIdx.x == 0) sums[blockIdx.x] = sum / divisor;
}

// A mean leaves out the ignored labels. Every row's gradient depends on how many are left, so they are counted first.
extern "C" __global__ void __launch_bounds__(THREADS)
    count_labels(const int* labels, float* sums, size_t n, int ignore_index) {
    allow_next_kernel();
    const float sum = sum_span(n, [=](size_t i) { return float(labels[i] != ignore_index); });
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}
