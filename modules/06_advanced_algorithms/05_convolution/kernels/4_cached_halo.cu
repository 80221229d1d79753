// New: only the tile itself goes to shared memory. Its halo is other blocks' tiles, which they load at about the same
// time, so it is read from global memory in the hope of a cache hit. The copy is simpler; the price is a choice for
// every weight.
//
// Launch: as `naive`.

#include "shape.cuh"

__constant__ float filter[FILTER_ROWS][FILTER_COLS];

extern "C" __global__ void cached_halo(const float* x, float* y, int rows, int cols) {
    __shared__ float tile[BLOCK_ROWS][BLOCK_COLS];
    const Place corner = tile_corner(BLOCK_ROWS, BLOCK_COLS, cols);
    const int row = corner.row + threadIdx.y, col = corner.col + threadIdx.x;
    tile[threadIdx.y][threadIdx.x] = pixel(x, row, col, rows, cols);
    __syncthreads();  // The tile is whole before anyone reads a neighbour's part.
    if (!inside(row, col, rows, cols)) return;

    float sum = 0.0f;
    for (int i = 0; i < FILTER_ROWS; i++) {
        for (int j = 0; j < FILTER_COLS; j++) {
            const int tile_row = threadIdx.y + i - RADIUS_Y, tile_col = threadIdx.x + j - RADIUS_X;
            const float value = inside(tile_row, tile_col, BLOCK_ROWS, BLOCK_COLS)
                                    ? tile[tile_row][tile_col]
                                    : pixel(x, corner.row + tile_row, corner.col + tile_col, rows, cols);
            sum += filter[i][j] * value;
        }
    }
    y[size_t(row) * cols + col] = sum;
}
