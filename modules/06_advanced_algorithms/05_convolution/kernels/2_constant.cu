// New: the filter is in constant memory. All lanes want the same weight at once, which the constant cache gives
// without a load from global memory.
//
// Launch: as `naive`.

#include "shape.cuh"

__constant__ float filter[FILTER_ROWS][FILTER_COLS];

extern "C" __global__ void constant(const float* x, float* y, int rows, int cols) {
    const Place corner = tile_corner(BLOCK_ROWS, BLOCK_COLS, cols);
    const int row = corner.row + threadIdx.y, col = corner.col + threadIdx.x;
    if (!inside(row, col, rows, cols)) return;

    float sum = 0.0f;
    for (int i = 0; i < FILTER_ROWS; i++) {
        for (int j = 0; j < FILTER_COLS; j++) {
            sum += filter[i][j] * pixel(x, row + i - RADIUS_Y, col + j - RADIUS_X, rows, cols);
        }
    }
    y[size_t(row) * cols + col] = sum;
}
