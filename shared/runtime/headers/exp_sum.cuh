// The denominator of a softmax, in a form that cannot overflow and whose parts can be merged in any order (Milakov and
// Gimelshein, "Online normalizer calculation for softmax", 2018).
#pragma once

#include "exp2.cuh"

// As __expf, but results below 2^-126 become 0.
__device__ __forceinline__ float quick_exp(float x) { return fast_exp2(x * LOG2_E); }

// Stands for sum * exp(max). A NaN or +inf among the elements makes `sum` NaN, and nothing but -inf leaves it 0.
struct ExpSum {
    // The least finite float. Starting from -inf, a masked element would give exp(-inf - -inf), which is NaN.
    float max = -0x1.fffffep127f;
    float sum = 0;

    // Takes in one more element. Of the two factors that a merge needs, one is exp(0).
    __device__ __forceinline__ void add(float x) {
        const float smaller = quick_exp(-fabsf(x - max));
        sum = x > max ? sum * smaller + (x - x + 1) : sum + smaller;  // x - x turns +inf into NaN.
        max = fmaxf(max, x);
    }

    __device__ __forceinline__ static ExpSum merge(ExpSum a, ExpSum b) {
        const float smaller = quick_exp(-fabsf(a.max - b.max));
        return a.max > b.max ? ExpSum{a.max, a.sum + b.sum * smaller} : ExpSum{b.max, b.sum + a.sum * smaller};
    }
};

#ifdef ROW_FIT
#include "rows.cuh"

// The ExpSum of a whole row, for all of its team.
template <class T>
__device__ __forceinline__ ExpSum exp_sum(Row& row, const HeldRow<T>& logits) {
    ExpSum own;
    if constexpr (FIT == Fit::TOO_LONG) {
        // One pass, which rescales the sum once for each pack.
        row.for_each_piece([&](Piece piece) {
            const auto values = logits.read(piece);
            const float before = own.max;
            for (int i = 0; i < piece.size(); i++) own.max = fmaxf(own.max, values.items[i]);
            own.sum *= quick_exp(before - own.max);
            for (int i = 0; i < piece.size(); i++) own.sum += quick_exp(values.items[i] - own.max);
        });
    } else {
        // A second pass over registers is cheaper than rescaling at every step.
        row.for_each([&](float x) { own.max = fmaxf(own.max, x); }, logits);
        row.for_each([&](float x) { own.sum += quick_exp(x - own.max); }, logits);
    }
    return row.reduce(own, [](ExpSum a, ExpSum b) { return ExpSum::merge(a, b); });
}
#endif
