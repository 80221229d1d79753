// A thread for each output. It loads a pixel and a weight from global memory for every multiply-add.
//
// Launch: a block of BLOCK_COLS x BLOCK_ROWS threads for each tile of that size.

#include "shape.cuh"

extern "C" __global__ void naive(const float* x, float* y, int rows, int cols, const float* filter) {
    const Place corner = tile_corner(BLOCK_ROWS, BLOCK_COLS, cols);
    const int row = corner.row + threadIdx.y, col = corner.col + threadIdx.x;
    if (!inside(row, col, rows, cols)) return;

    float sum = 0.0f;
    for (int i = 0; i < FILTER_ROWS; i++) {
        for (int j = 0; j < FILTER_COLS; j++) {
            sum += filter[i * FILTER_COLS + j] * pixel(x, row + i - RADIUS_Y, col + j - RADIUS_X, rows, cols);
        }
    }
    y[size_t(row) * cols + col] = sum;
}
