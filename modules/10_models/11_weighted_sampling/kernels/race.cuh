// Drawing without replacement, as a race. Each item arrives after a time that is exponentially distributed, at a rate
// of its weight. The first to arrive is a draw in proportion to the weights. Such times have no memory, so the second
// is a draw from the rest, and so on. No item needs to know of any other.
#pragma once

#include "philox.cuh"

constexpr unsigned NEVER = 0xffffffff;

// A key that sorts as the time does. It is a float whose sign is a ninth bit of exponent, so that no weight overflows
// it.
__device__ unsigned arrival(float weight, int item, unsigned long long seed) {
    if (weight == 0) return NEVER;
    const uint4 bits = philox(item, seed);
    // The early times are those that count, so they get the precision: 64 bits, and log1p.
    const float chance = fminf(float((unsigned long long)bits.x << 32 | bits.y | 1) * 0x1p-64f, 1 - 0x1p-24f);
    int exponent;
    const float fraction = frexpf(fabsf(weight), &exponent);
    return __float_as_uint(-log1pf(-chance) / fraction) + (unsigned(128 - exponent) << 23);
}
