// What all the rungs share. The host defines FILTER_ROWS, FILTER_COLS (both odd), BLOCK_ROWS and BLOCK_COLS, so every
// loop over the filter has a known length. A signal is an image of one row, with a filter of one row.
#pragma once

constexpr int RADIUS_Y = FILTER_ROWS / 2, RADIUS_X = FILTER_COLS / 2;

struct Place {
    int row, col;
};

// Where this block's tile starts. The tiles are numbered along one grid dimension, as the others end at 65535.
__device__ __forceinline__ Place tile_corner(int tile_rows, int tile_cols, int cols) {
    const unsigned across = (cols + tile_cols - 1) / tile_cols;
    return {int(blockIdx.x / across) * tile_rows, int(blockIdx.x % across) * tile_cols};
}

// As unsigned, a negative index is a huge one, so one comparison checks both ends.
__device__ __forceinline__ bool inside(int row, int col, int rows, int cols) {
    return unsigned(row) < unsigned(rows) && unsigned(col) < unsigned(cols);
}

// The image is taken to be surrounded by zeros.
__device__ __forceinline__ float pixel(const float* __restrict__ x, int row, int col, int rows, int cols) {
    return inside(row, col, rows, cols) ? x[size_t(row) * cols + col] : 0.0f;
}
