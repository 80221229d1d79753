// What the first three rungs do once they know their row's statistics. x is that row.
#pragma once

#include "statistics.cuh"

__device__ __forceinline__ void last_pass(Statistics own, const Float* x, Float* y, const Float* weight,
                                          const Float* bias, float* saved, size_t rows, int cols, float epsilon) {
    const float scale = own.scale(epsilon);
    y += size_t(blockIdx.x) * cols;
    for (int i = threadIdx.x; i < cols; i += THREADS) {
        const float normalized = (to_float(x[i]) - own.mean) * scale;
        y[i] = from_float<Float>(normalized * element_or(weight, i, 1) + element_or(bias, i, 0));
    }
    if (saved && threadIdx.x == 0) own.save(saved, blockIdx.x, rows);
}
