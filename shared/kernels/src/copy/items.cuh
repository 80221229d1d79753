// The items of a walk that one thread moves. An item is one element, or a pack of neighbours.
//
// Launch: a block of THREADS threads for every THREADS * EACH items.
#pragma once

#include "walk.cuh"

constexpr int THREADS = 256, EACH = 4;

struct Items {
    Offsets offsets[EACH];
    bool exists[EACH];

    __device__ __forceinline__ Items(const Walk& walk) {
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            const unsigned index = (blockIdx.x * EACH + k) * THREADS + threadIdx.x;
            exists[k] = index < walk.count;
            offsets[k] = walk.locate(index);
        }
    }

    template <class To>
    __device__ __forceinline__ void store(char* to, int k, To value) const {
        if (exists[k]) *reinterpret_cast<To*>(to + offsets[k].to) = value;
    }

    // All the loads start before the first store, so that their waits overlap.
    template <class From, class Convert>
    __device__ __forceinline__ void move(const char* from, char* to, Convert convert) const {
        From values[EACH] = {};
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            if (exists[k]) values[k] = *reinterpret_cast<const From*>(from + offsets[k].from);
        }
#pragma unroll
        for (int k = 0; k < EACH; k++) store(to, k, convert(values[k]));
    }
};
