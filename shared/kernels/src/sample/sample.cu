// Draws a column from each row's softmax, among its top k and top p, without sorting.
//
// Both filters ask the same question: going down from the largest logit, where do the amounts so far reach a target?
// For top k each logit amounts to 1, and for top p to its probability. A radix select answers it: a histogram of the
// keys' first 11 bits shows the bin in which that happens, and two more passes look inside that bin.
//
// The draw is a race (the Gumbel-max trick). Each column waits a random, exponentially distributed time, divided by its
// weight. The first to arrive does so with a probability in proportion to that weight.
//
// Launch: a block of THREADS threads for each row.

#include "floats.cuh"
#include "philox.cuh"
#include "scalar.cuh"
#include "warp.cuh"

constexpr int BITS = 11, BINS = 1 << BITS;

// An integer that is in the same order as the floats. NaN comes below them all, as 0.
__device__ __forceinline__ unsigned key_of(float x) {
    const unsigned bits = __float_as_uint(x == 0 ? 0.0f : x);  // -0 ties with 0.
    return x != x ? 0 : bits >> 31 ? ~bits : bits | 1u << 31;
}

struct Logits {
    const Float* row;
    int cols;

    // Visits this thread's share of those whose keys are at least `floor`.
    template <class Visit>
    __device__ __forceinline__ void for_each(unsigned floor, Visit visit) const {
#pragma unroll 4
        for (int column = threadIdx.x; column < cols; column += THREADS) {
            const float x = to_float(row[column]);
            if (key_of(x) >= floor) visit(x, column);
        }
    }
};

// The key at which the amounts, added up from the largest key down, reach `target`. If they never do, it is `floor`.
// Amounts are integers, so that the atomics give the same sums in any order.
template <class Amount>
__device__ unsigned key_that_reaches(Logits logits, unsigned floor, unsigned target, Amount amount) {
    __shared__ unsigned bins[BINS];
    unsigned first = 0;  // The key is among the BINS << shift from here on.
    for (int shift = 2 * BITS; shift >= 0; shift -= BITS) {
        for (int bin = threadIdx.x; bin < BINS; bin += THREADS) bins[bin] = 0;
        __syncthreads();  // The bins are empty.
        logits.for_each(max(floor, first), [&](float x, int) {
            const unsigned bin = (key_of(x) - first) >> shift;
            if (bin < BINS) atomicAdd(&bins[bin], amount(x));
        });
        __syncthreads();  // They are full.

        // Halves the range of bins until one is left: the upper half if that holds enough, and else the lower.
        int bin = 0;
        for (int half = BINS / 2; half > 0; half /= 2) {
            unsigned upper = 0;
            for (int i = threadIdx.x % WARP_SIZE; i < half; i += WARP_SIZE) upper += bins[bin + half + i];
            upper = warp_sum(upper);
            if (upper >= target) {
                bin += half;
            } else {
                target -= upper;
            }
        }
        first += unsigned(bin) << shift;
        __syncthreads();  // Every warp has done that for itself, so the bins may be emptied.
    }
    return max(floor, first);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    sample(const Float* rows, int* columns, int cols, float temperature, unsigned top_k, float top_p,
           Scalar<unsigned long long> seed, Scalar<unsigned long long> offset) {
    const Logits logits{rows + size_t(blockIdx.x) * cols, cols};
    unsigned floor = 1;  // The least key that may be drawn. This leaves out NaN.

    float top = __int_as_float(0xff800000);
    logits.for_each(floor, [&](float x, int) { top = fmaxf(top, x); });
    top = block_max(top);
    // The first branch is for an infinite top.
    const auto log_weight = [=](float x) { return x == top ? 0 : (x - top) / temperature; };

    if (top_k < cols) floor = key_that_reaches(logits, floor, top_k, [](float) { return 1u; });
    if (top_p < 1) {
        float total = 0;
        logits.for_each(floor, [&](float x, int) { total += __expf(log_weight(x)); });
        // Probabilities become counts of 2^-31, which leaves their sum room for what rounding adds.
        const float scale = 0x1p31f / block_sum(total);
        floor = key_that_reaches(logits, floor, max(1u, __float2uint_rn(top_p * 0x1p31f)),
                                 [=](float x) { return __float2uint_rn(scale * __expf(log_weight(x))); });
    }

    // The winner's score and column, as one integer.
    const unsigned long long key = seed.get(), count = offset.get();
    unsigned long long winner = ~0u;
    logits.for_each(floor, [&](float x, int column) {
        const unsigned bits = philox(make_uint4(column, blockIdx.x, count, count >> 32), make_uint2(key, key >> 32)).x;
        // Short waits decide the race, so they get all 32 bits: with 24, an unlikely column would win too often.
        const float wait = -log1pf(-fminf((bits + 0.5f) * 0x1p-32f, 1 - 0x1p-24f));
        winner = max(winner, (unsigned long long)key_of(log_weight(x) - __logf(wait)) << 32 | ~unsigned(column));
    });
    winner = block_max(winner);
    if (threadIdx.x == 0) columns[blockIdx.x] = ~unsigned(winner);
}
