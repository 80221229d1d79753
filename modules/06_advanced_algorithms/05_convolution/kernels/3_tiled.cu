// New: the block copies its tile, and the halo of pixels around it, to shared memory. The image's edges are dealt with
// once, in the copy, so the loop over the filter has no checks.
//
// Launch: as `naive`.

#include "shape.cuh"

__constant__ float filter[FILTER_ROWS][FILTER_COLS];

extern "C" __global__ void tiled(const float* x, float* y, int rows, int cols) {
    constexpr int HEIGHT = BLOCK_ROWS + 2 * RADIUS_Y, WIDTH = BLOCK_COLS + 2 * RADIUS_X;
    __shared__ float tile[HEIGHT][WIDTH];
    const Place corner = tile_corner(BLOCK_ROWS, BLOCK_COLS, cols);
    for (int i = threadIdx.y; i < HEIGHT; i += BLOCK_ROWS) {
        for (int j = threadIdx.x; j < WIDTH; j += BLOCK_COLS) {
            tile[i][j] = pixel(x, corner.row + i - RADIUS_Y, corner.col + j - RADIUS_X, rows, cols);
        }
    }
    __syncthreads();  // The tile is whole before anyone reads a neighbour's part.

    float sum = 0.0f;
    for (int i = 0; i < FILTER_ROWS; i++) {
        for (int j = 0; j < FILTER_COLS; j++) sum += filter[i][j] * tile[threadIdx.y + i][threadIdx.x + j];
    }
    const int row = corner.row + threadIdx.y, col = corner.col + threadIdx.x;
    if (inside(row, col, rows, cols)) y[size_t(row) * cols + col] = sum;
}
