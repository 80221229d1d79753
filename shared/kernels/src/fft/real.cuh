// A real signal of 2n numbers, read as n points, is evens + i * odds. One transform Z of n points then holds both of
// theirs:
//
//     E[k] = (Z[k] + conj Z[n - k]) / 2        O[k] = (Z[k] - conj Z[n - k]) / 2i
//
// and a last butterfly joins them. Frequencies past n are the conjugates of those below, and are not kept.
#pragma once

#include "complex.cuh"

__device__ __forceinline__ float2 conjugate(float2 z) { return {z.x, -z.y}; }

// Writes y[k] and y[n - k], from z = Z[k] and mirror = Z[n - k].
__device__ __forceinline__ void untangle(float2 z, float2 mirror, unsigned k, unsigned n, float2* y) {
    const float2 even = {(z.x + mirror.x) / 2, (z.y - mirror.y) / 2},
                 odd = {(z.y + mirror.y) / 2, (mirror.x - z.x) / 2};
    const float2 turned = odd * twiddle(k, 2 * n, FORWARD);
    y[k] = even + turned;
    if (2 * k != n) y[n - k] = conjugate(even - turned);
}
