// New: with a few channels, a product's tile would be nearly empty. So a thread keeps a cell of pixels in all CHANNELS,
// as `direct` keeps one, and every gradient that it loads serves many of them.
//
// Launch: blocks of CELLS x SHARES threads. Along x is a thread for each cell of each image. Those along y share out
// the filters, so that a small layer too has enough loads in flight.

#include "cells.cuh"

constexpr int TAPS = WINDOW_ROWS * WINDOW_COLS, CELLS = 32, PIXELS = CHANNELS * CELL_ROWS * CELL_COLS;

extern "C" __global__ void few_channels(Layer layer, const float* __restrict__ dy, const float* __restrict__ w,
                                        float* dx) {
    const Cell cell(layer.in, thread_number());
    const int filters = cell.plane < layer.images ? layer.filters : 0;
    float sums[CHANNELS][CELL_ROWS][CELL_COLS] = {};
#pragma unroll 1
    for (int filter = threadIdx.y; filter < filters; filter += blockDim.y) {
        cell.for_each_output([&](int row, int col, int p, int q) {
            const float gradient = pixel_or_zero(dy, layer.out, cell.plane * layer.filters + filter, row, col);
            Cell::for_each_pixel(p, q, [&](int tap, int y, int x) {
                for (int channel = 0; channel < CHANNELS; channel++)
                    sums[channel][y][x] += gradient * w[(filter * CHANNELS + channel) * TAPS + tap];
            });
        });
    }

    // Each share adds the next one's totals to its own, so the first ends up with them all.
    __shared__ float handed[PIXELS][CELLS];
    float (&totals)[PIXELS] = reinterpret_cast<float (&)[PIXELS]>(sums);
    for (int share = blockDim.y - 1; share > 0; share--) {
        for (int i = 0; i < PIXELS && threadIdx.y == share; i++) handed[i][threadIdx.x] = totals[i];
        __syncthreads();  // They are all there.
        for (int i = 0; i < PIXELS && threadIdx.y == share - 1; i++) totals[i] += handed[i][threadIdx.x];
    }
    if (threadIdx.y > 0 || cell.plane >= layer.images) return;
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
        const int channel = i / (CELL_ROWS * CELL_COLS), y = i / CELL_COLS % CELL_ROWS, x = i % CELL_COLS;
        const int plane = cell.plane * CHANNELS + channel, row = cell.top + y, col = cell.left + x;
        if (layer.in.holds(row, col)) dx[(plane * layer.in.rows + row) * layer.in.cols + col] = totals[i];
    }
}
