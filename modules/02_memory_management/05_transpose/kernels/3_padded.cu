// New: one unused float at the end of each row. Each row then starts one bank further on than the last, and a column is
// spread over all 32 banks.
//
// Launch: blocks of 32 x 8 threads, one for each 32 x 32 tile of x.

#include "corner.cuh"

constexpr int TILE = 32;
constexpr int WARPS = 8;

extern "C" __global__ void padded(const float* x, float* y, int rows, int cols) {
    __shared__ float tile[TILE][TILE + 1];
    const Corner corner = tile_corner(TILE, rows);
    const int lane = threadIdx.x;

    for (int step = 0; step < TILE; step += WARPS) {
        const int line = step + threadIdx.y;
        const int row = corner.row + line, col = corner.col + lane;
        if (row < rows && col < cols) tile[line][lane] = x[size_t(row) * cols + col];
    }
    __syncthreads();  // A column of the tile holds values from every warp.

    for (int step = 0; step < TILE; step += WARPS) {
        const int line = step + threadIdx.y;
        const int row = corner.row + lane, col = corner.col + line;
        if (row < rows && col < cols) y[size_t(col) * rows + row] = tile[lane][line];
    }
}
