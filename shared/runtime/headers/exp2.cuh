// The GPU's own exponential, which is 2^x.
#pragma once

constexpr float LOG2_E = 1.44269504f;

// One instruction, and within 2 units in the last place. Results below 2^-126 become zero: exp2f() spends three more
// instructions on those.
__device__ __forceinline__ float fast_exp2(float x) {
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}
