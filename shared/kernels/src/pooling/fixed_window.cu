// New: the gradient of pooling, for a window that is known when compiling. A thread takes a cell of dx in one plane.
// All its loads are then in flight together, and it stores WIDTH pixels at a time.
//
// Launch: a thread for each cell of each plane, with the channels first. `indices` is read if MAXIMUM, and else
// `count_padding` is.

#include "cells.cuh"
#include "pooling.cuh"

extern "C" __global__ void fixed_window(Layer layer, const Float* dy, Float* dx, const unsigned* indices,
                                        int count_padding) {
    const Cell cell(layer.in);
    if (cell.plane >= layer.images * layer.channels) return;
    float sums[CELL_ROWS][CELL_COLS] = {};
    cell.for_each_output([&](int row, int col, int p, int q) {
        const bool exists = layer.out.holds(row, col);
        const int at = (cell.plane * layer.out.rows + row) * layer.out.cols + col;
        const float gradient = exists ? to_float(dy[at]) : 0;
        if constexpr (MAXIMUM) {
            // An index is only ever compared, never followed, so a wrong one cannot lead outside dx.
            const unsigned winner = (exists ? indices[at] : 0) - (cell.top * layer.in.cols + cell.left);
            Cell::for_each_pixel(p, q, [&](int, int y, int x) {
                if (winner == y * layer.in.cols + x) sums[y][x] += gradient;
            });
        } else {
            const int area =
                window_of(layer, row, col).within(layer.in, count_padding ? layer.padding : Extent{}).area();
            const float share = exists ? __fdividef(gradient, area) : 0;
            Cell::for_each_pixel(p, q, [&](int, int y, int x) { sums[y][x] += share; });
        }
    });
#pragma unroll
    for (int i = 0; i < CELL_ROWS * CELL_COLS; i += WIDTH) {
        const int y = i / CELL_COLS, x = i % CELL_COLS, row = cell.top + y, col = cell.left + x;
        Float* pixels = dx + (cell.plane * layer.in.rows + row) * layer.in.cols + col;
        if (layer.in.holds(row, col)) store_pack(pixels, reinterpret_cast<const float (&)[WIDTH]>(sums[y][x]));
    }
}
