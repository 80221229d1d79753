// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): 128 random bits from a counter and a key. It has no state, so a
// thread can compute any part of the sequence, and the result does not depend on the shape of the launch.
#pragma once

__device__ __forceinline__ uint4 philox(uint4 counter, uint2 key) {
#pragma unroll
    for (int round = 0; round < 10; round++) {
        const unsigned long long first = 0xd2511f53ull * counter.x, second = 0xcd9e8d57ull * counter.z;
        counter = make_uint4(unsigned(second >> 32) ^ counter.y ^ key.x, unsigned(second),
                             unsigned(first >> 32) ^ counter.w ^ key.y, unsigned(first));
        key.x += 0x9e3779b9;
        key.y += 0xbb67ae85;
    }
    return counter;
}

// The four words at `index` of the sequence that `seed` names.
__device__ __forceinline__ uint4 philox(unsigned long long index, unsigned long long seed) {
    return philox(make_uint4(index, index >> 32, 0, 0), make_uint2(seed, seed >> 32));
}

// A float in (0, 1], from 24 of the bits. It is never 0, so its logarithm is finite.
__device__ __forceinline__ float to_unit(unsigned bits) { return ((bits >> 8) + 1) * 0x1p-24f; }
