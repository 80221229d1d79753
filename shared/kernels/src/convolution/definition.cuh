// Convolution as it is defined, one sum at a time. The direct rungs are no more than this, and Winograd's fall back on
// it where they meet an infinity or a NaN.
#pragma once

#include "layer.cuh"

// One element of y, without the bias: a filter, times the pixels under it in every channel.
__device__ float output_at(const Layer& layer, const float* x, const float* w, int image, int filter, int row,
                           int col) {
    const int top = layer.top_of(row), left = layer.left_of(col);
    const float* weight = w + filter * layer.channels * layer.window.area();
    float sum = 0.0f;
    for (int plane = image * layer.channels; plane < (image + 1) * layer.channels; plane++) {
        for (int r = 0; r < layer.window.rows; r++) {
            for (int s = 0; s < layer.window.cols; s++) {
                sum += *weight++ * pixel_or_zero(x, layer.in, plane, top + r, left + s);
            }
        }
    }
    return sum;
}

// One element of dw: each output's gradient, times the pixel that this weight met on the way to that output. The sum
// takes every `step`th output from `first`, so that threads can share it.
__device__ float weight_gradient_at(const Layer& layer, const float* x, const float* dy, int weight, int first,
                                    int step) {
    const Index tap(weight, layer.channels, layer.window);
    float sum = 0.0f;
    for (int pixel = first; pixel < layer.images * layer.out.area(); pixel += step) {
        const Index at(pixel, 1, layer.out);
        const int row = layer.top_of(at.row) + tap.row;
        const int col = layer.left_of(at.col) + tap.col;
        sum += pixel_or_zero(dy, layer.out, at.outer * layer.filters + tap.outer, at.row, at.col) *
               pixel_or_zero(x, layer.in, at.outer * layer.channels + tap.inner, row, col);
    }
    return sum;
}
