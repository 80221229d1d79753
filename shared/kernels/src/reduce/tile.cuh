// Reduces a block's tile of elements, most of the way within each thread. They are floats, unless the host sets FLOAT.
#pragma once

#include "floats.cuh"
#include "operation.cuh"
#include "warp.cuh"

// For a shorter array the host asks for smaller tiles, so that every multiprocessor gets some.
#ifndef PER_THREAD
#define PER_THREAD 64
#endif

constexpr int THREADS = 1024;
constexpr int TILE = THREADS * PER_THREAD;
constexpr int WIDTH = 16 / sizeof(Float);  // The elements of one load.
constexpr int LOADS = TILE / THREADS / WIDTH;

// Combines N neighbours, pair by pair.
template <int N>
__device__ __forceinline__ float combine_all(const float* values) {
    if constexpr (N == 1) {
        return term(*values);
    } else {
        return combine(combine_all<N / 2>(values), combine_all<N / 2>(values + N / 2));
    }
}

// Every thread of the block must call it, and all get the result. Unless the host defines UNALIGNED, `x` must start at
// a multiple of 16 bytes.
__device__ __forceinline__ float reduce_tile(const Float* x, size_t n) {
    const size_t start = size_t(blockIdx.x) * TILE;
    float value = NEUTRAL;
#ifdef UNALIGNED
    // The tiles start at the first aligned element. The first block takes the few before it too.
    const size_t head = min(n, -size_t(x) % 16 / sizeof(Float));
    if (start + threadIdx.x < head) value = term(to_float(x[threadIdx.x]));
    x += head, n -= head;
#endif
    if (start + TILE <= n) {
        // With no test between them, the compiler is free to start later loads before the first has arrived.
        const Pack<Float>* packs = reinterpret_cast<const Pack<Float>*>(x + start) + threadIdx.x;
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            float values[WIDTH];
            load_pack(values, packs[load * THREADS].items);
            value = combine(value, combine_all<WIDTH>(values));
        }
    } else {
        // Only the last block can be short. The others wait for it, so its loads too must be in flight together.
        constexpr int AT_ONCE = PER_THREAD < 16 ? PER_THREAD : 16;
        for (size_t first = start + threadIdx.x; first < n; first += AT_ONCE * THREADS) {
            float values[AT_ONCE];
            for (int i = 0; i < AT_ONCE; i++)
                values[i] = first + i * THREADS < n ? to_float(x[first + i * THREADS]) : NEUTRAL;
            value = combine(value, combine_all<AT_ONCE>(values));
        }
    }
    return block_reduce(value, combine);
}
