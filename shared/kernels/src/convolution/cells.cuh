// The backward pass through a window that is known when compiling. The host defines WINDOW_, STRIDE_, PADDING_ and
// CELL_, each with ROWS and COLS.
//
// A thread takes a cell of dx that is a whole number of strides each way. Every cell then lies alike under the windows,
// so which output meets which pixel through which tap is worked out by the compiler, and each output is loaded once for
// a cell.
#pragma once

#include "layer.cuh"

struct Cell {
    int plane, top, left;

    // Cells are counted through all the planes, each of which has `size`.
    __device__ Cell(Extent size, int number) {
        const Index at(number, 1, {divide_up(size.rows, CELL_ROWS), divide_up(size.cols, CELL_COLS)});
        plane = at.outer, top = at.row * CELL_ROWS, left = at.col * CELL_COLS;
    }

    // Calls visit(row, col, p, q) for each output whose window reaches the cell, though it may lie outside y. p and q
    // are the same place, counted from the cell's own first output.
    template <class Visit>
    __device__ __forceinline__ void for_each_output(Visit visit) const {
#pragma unroll
        for (int p = -((WINDOW_ROWS - 1 - PADDING_ROWS) / STRIDE_ROWS); p * STRIDE_ROWS < CELL_ROWS + PADDING_ROWS;
             p++) {
#pragma unroll
            for (int q = -((WINDOW_COLS - 1 - PADDING_COLS) / STRIDE_COLS); q * STRIDE_COLS < CELL_COLS + PADDING_COLS;
                 q++)
                visit(top / STRIDE_ROWS + p, left / STRIDE_COLS + q, p, q);
        }
    }

    // Calls visit(tap, y, x) for each pixel of the cell that lies in that output's window.
    template <class Visit>
    static __device__ __forceinline__ void for_each_pixel(int p, int q, Visit visit) {
#pragma unroll
        for (int tap = 0; tap < WINDOW_ROWS * WINDOW_COLS; tap++) {
            const int y = p * STRIDE_ROWS - PADDING_ROWS + tap / WINDOW_COLS;
            const int x = q * STRIDE_COLS - PADDING_COLS + tap % WINDOW_COLS;
            if (Extent{CELL_ROWS, CELL_COLS}.holds(y, x)) visit(tap, y, x);
        }
    }
};
