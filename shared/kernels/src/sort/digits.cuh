// A key as four digits of eight bits.
#pragma once

#include "keys.cuh"
#include "prefix.cuh"

constexpr int BITS = 8, DIGITS = 1 << BITS, PASSES = 4;

// Byte number `pass` of the key, in one instruction.
__device__ __forceinline__ unsigned digit_of(unsigned key, int pass) { return __byte_perm(key, 0, 0x4440 + pass); }

// The lanes that have the same digit as this one: those that agree with it in a vote on each bit.
__device__ __forceinline__ unsigned lanes_with(unsigned digit) {
    unsigned peers = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < BITS; ++bit) {
        // `set ? ballot(set) : ~ballot(set)`. In PTX, the vote and the choice share one predicate.
        unsigned agreeing;
        asm volatile(
            "{ .reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, -1; @!set not.b32 %0, %0; }"
            : "=r"(agreeing)
            : "r"(digit & 1 << bit));
        peers &= agreeing;
    }
    return peers;
}
