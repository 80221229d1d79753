// A GPU has no instruction that divides integers, so the host (divisor.rs) works out a reciprocal to multiply by.
#pragma once

struct Divisor {
    unsigned value, multiplier, shift;

    // n / value, for n below 2^31.
    __device__ unsigned into(unsigned n) const { return (__umulhi(n, multiplier) + n) >> shift; }
};
