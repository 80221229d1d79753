// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): 128 random bits from a counter and a key. It has no state, so a
// thread can compute any part of the sequence, and the result does not depend on the shape of the launch.
#pragma once

// The low and high words of a product, in one instruction. Written in C++, it comes out as two.
__device__ __forceinline__ uint2 wide_product(unsigned a, unsigned b) {
    uint2 words;
    asm("{ .reg .u64 product; mul.wide.u32 product, %2, %3; mov.b64 {%0, %1}, product; }"
        : "=r"(words.x), "=r"(words.y)
        : "r"(a), "r"(b));
    return words;
}

// Seven rounds are the fewest that its authors found to pass their statistical tests. Ten leave a margin.
template <int ROUNDS = 10>
__device__ __forceinline__ uint4 philox(uint4 counter, uint2 key) {
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const uint2 first = wide_product(0xd2511f53, counter.x), second = wide_product(0xcd9e8d57, counter.z);
        counter = make_uint4(second.y ^ counter.y ^ key.x, second.x, first.y ^ counter.w ^ key.y, first.x);
        key.x += 0x9e3779b9;
        key.y += 0xbb67ae85;
    }
    return counter;
}

// The four words at `index` of the sequence that `seed` names.
template <int ROUNDS = 10>
__device__ __forceinline__ uint4 philox(unsigned long long index, unsigned long long seed) {
    return philox<ROUNDS>(make_uint4(index, index >> 32, 0, 0), make_uint2(seed, seed >> 32));
}

// A float in (0, 1], from 24 of the bits. It is never 0, so its logarithm is finite.
__device__ __forceinline__ float to_unit(unsigned bits) { return ((bits >> 8) + 1) * 0x1p-24f; }
