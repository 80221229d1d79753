// The epilogue that turns integer sums back into floats. A scale is the same all along k, so it can wait until the end.
#pragma once

#include "product.cuh"

struct Dequantize {
    const float *a_scales, *b_scales;
    int m, n;

    __device__ Pair<float> operator()(int left, int right, int row, int col) const {
        // Places past the edges of C borrow the last scale.
        const float a_scale = __ldg(a_scales + min(row, m - 1));
        return {left * a_scale * __ldg(b_scales + min(col, n - 1)),
                right * a_scale * __ldg(b_scales + min(col + 1, n - 1))};
    }
};
