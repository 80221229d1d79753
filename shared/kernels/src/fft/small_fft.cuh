// Forward FFTs of up to 32 points that one thread holds. Every index is known when compiling, so the arrays become
// registers and the twiddles become constants.
#pragma once

#include "complex.cuh"

// z * exp(-2 pi i * k / 32), for k below 16.
__device__ __forceinline__ float2 rotate(float2 z, unsigned k) {
    constexpr float COSINE[] = {1.0f,         0.980785280f, 0.923879533f, 0.831469612f,
                                0.707106781f, 0.555570233f, 0.382683432f, 0.195090322f};
    if (k >= 8) z = {z.y, -z.x}, k -= 8;  // A quarter turn needs no arithmetic.
    return k == 0 ? z : z * float2{COSINE[k], -COSINE[8 - k]};
}

template <unsigned LENGTH>
__device__ __forceinline__ void small_fft(float2 (&v)[LENGTH]) {
    static_assert(LENGTH <= 32, "rotate() knows 32nds of a turn");
    if constexpr (LENGTH > 1) {
        float2 even[LENGTH / 2], odd[LENGTH / 2];
#pragma unroll
        for (unsigned i = 0; i < LENGTH / 2; i++) even[i] = v[2 * i], odd[i] = v[2 * i + 1];
        small_fft(even);
        small_fft(odd);
#pragma unroll
        for (unsigned k = 0; k < LENGTH / 2; k++) {
            const float2 turned = rotate(odd[k], k * (32 / LENGTH));
            v[k] = even[k] + turned;
            v[k + LENGTH / 2] = even[k] - turned;
        }
    }
}

// Multiplies each v[r] by twiddle(first + r * step, n). Only `first` and the r that are powers of two cost a sine. The
// others are products of those, one for each bit of r, so rounding errors cannot pile up as in a running product.
template <bool HAS_FIRST, unsigned LENGTH>
__device__ __forceinline__ void apply_twiddles(float2 (&v)[LENGTH], unsigned first, unsigned step, unsigned n) {
    float2 w[LENGTH];
    if constexpr (HAS_FIRST) v[0] = v[0] * (w[0] = twiddle(first, n, FORWARD));
#pragma unroll
    for (unsigned bit = 1; bit < LENGTH; bit *= 2) {
        const float2 factor = twiddle(bit * step, n, FORWARD);
#pragma unroll
        for (unsigned r = 0; r < LENGTH / 2; r++) {
            if (r >= bit) continue;
            w[bit + r] = r == 0 && !HAS_FIRST ? factor : w[r] * factor;
            v[bit + r] = v[bit + r] * w[bit + r];
        }
    }
}
