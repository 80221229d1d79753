// For the naive rungs: a query, a key or a value, spread over the lanes of a warp.
#pragma once

#include "layer.cuh"

struct WarpRow {
    static constexpr int SHARE = pieces_of(WARP_SIZE, SIZE);
    float items[SHARE] = {};

    // Calls body(i, d) for each of this lane's items, which is element d of the row.
    template <class Body>
    static __device__ void for_each(Body body) {
#pragma unroll
        for (int i = 0; i < SHARE; i++) {
            const int d = i * WARP_SIZE + threadIdx.x % WARP_SIZE;
            if (d < SIZE) body(i, d);
        }
    }

    __device__ WarpRow() {}
    __device__ WarpRow(const Float* from) {
        for_each([&](int i, int d) { items[i] = to_float(from[d]); });
    }

    __device__ float dot(const WarpRow& other) const {
        float sum = 0;
        for_each([&](int i, int) { sum += items[i] * other.items[i]; });
        return warp_sum(sum);
    }

    __device__ void store(Float* to, float factor) const {
        for_each([&](int i, int d) { to[d] = from_float<Float>(items[i] * factor); });
    }
};
