// What the activations are built from. The special-function unit gives 2^x, 1/x or tanh x in one instruction, at an
// eighth of the rate of a multiply-add. expf and `/` wrap those in several more, for the last bit and for subnormals.
#pragma once

#include "exp2.cuh"
#include "floats.cuh"

// A result that will be rounded to 16 bits needs fewer correct digits.
constexpr bool IS_16_BIT = sizeof(Float) == 2;

// Within 1 unit in the last place.
__device__ __forceinline__ float fast_reciprocal(float x) {
    float y;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// The unit's own tanh is right to 11 bits, which will do for a 16-bit result only.
__device__ __forceinline__ float fast_tanh(float x) {
#if __CUDA_ARCH__ >= 750
    if (IS_16_BIT) {
        float y;
        asm("tanh.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
        return y;
    }
#endif
    return tanhf(x);
}

// ln(1 + x) for x in [0, 1]. Forming 1 + x would lose a small x, so this sums 2(s + s³/3 + s⁵/5 + ...), where
// s = x / (2 + x) is at most 1/3. Three terms are right to 12 bits, and seven to 25.
__device__ __forceinline__ float fast_log1p(float x) {
    constexpr int TERMS = IS_16_BIT ? 3 : 7;
    const float s = x * fast_reciprocal(2 + x);
    float sum = 2.0f / (2 * TERMS - 1);
#pragma unroll
    for (int term = TERMS - 2; term >= 0; term--) sum = sum * (s * s) + 2.0f / (2 * term + 1);
    return s * sum;
}

// 1 / (1 + 2^-t). An overflow does no harm: 1 / inf is the right answer, 0.
__device__ __forceinline__ float sigmoid_base_2(float t) { return fast_reciprocal(1 + fast_exp2(-t)); }

struct Curve {
    float value, slope;
};

// The sigmoid s and its slope s(1 - s). Working from the side on which s is small spares the cancellation in 1 - s.
__device__ __forceinline__ Curve sigmoid_curve(float x) {
    const float e = fast_exp2(-LOG2_E * fabsf(x));
    const float larger = fast_reciprocal(1 + e), smaller = e * larger;
    return {x > 0 ? larger : smaller, smaller * larger};
}

// The normal distribution Φ and its density. The tail is the density times a polynomial in t, to within 7.5e-8
// (Abramowitz and Stegun, formula 26.2.17).
__device__ __forceinline__ Curve normal_curve(float x) {
    constexpr float LOG2_OF_PEAK = -1.32574806f;  // The peak is 1 / √(2π).
    const float density = fast_exp2(LOG2_OF_PEAK - 0.5f * LOG2_E * (x * x));
    const float t = fast_reciprocal(1 + 0.2316419f * fabsf(x));
    const float ratio = t * (0.31938153f + t * (-0.35656378f + t * (1.7814779f + t * (-1.821256f + t * 1.3302744f))));
    const float tail = density * ratio;
    return {x > 0 ? 1 - tail : tail, density};
}
