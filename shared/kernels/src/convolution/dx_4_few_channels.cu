// New: with a few channels, a product's tile would be nearly empty. So a thread keeps a cell of pixels in all CHANNELS,
// as `direct` keeps one, and every gradient that it loads serves many of them.
//
// Launch: a thread for each cell of each image.

#include "cells.cuh"

constexpr int TAPS = WINDOW_ROWS * WINDOW_COLS;

extern "C" __global__ void few_channels(Layer layer, const float* __restrict__ dy, const float* __restrict__ w,
                                        float* dx) {
    const Cell cell(layer.in);
    if (cell.plane >= layer.images) return;
    float sums[CHANNELS][CELL_ROWS][CELL_COLS] = {};
#pragma unroll 1
    for (int filter = 0; filter < layer.filters; filter++, w += CHANNELS * TAPS) {
        cell.for_each_output([&](int row, int col, int p, int q) {
            const float gradient = pixel_or_zero(dy, layer.out, cell.plane * layer.filters + filter, row, col);
            Cell::for_each_pixel(p, q, [&](int tap, int y, int x) {
                for (int channel = 0; channel < CHANNELS; channel++)
                    sums[channel][y][x] += gradient * w[channel * TAPS + tap];
            });
        });
    }
#pragma unroll
    for (int i = 0; i < CHANNELS * CELL_ROWS * CELL_COLS; i++) {
        const int channel = i / (CELL_ROWS * CELL_COLS), y = i / CELL_COLS % CELL_ROWS, x = i % CELL_COLS;
        const int plane = cell.plane * CHANNELS + channel, row = cell.top + y, col = cell.left + x;
        if (layer.in.holds(row, col)) dx[(plane * layer.in.rows + row) * layer.in.cols + col] = sums[channel][y][x];
    }
}
