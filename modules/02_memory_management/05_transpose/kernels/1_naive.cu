// Each thread copies elements straight to their places. A warp reads 32 neighbours from a row of x, but writes them
// down a column of y, where each falls in a 32-byte sector of its own.
//
// Launch: blocks of 32 x 8 threads, one for each 32 x 32 tile of x.

#include "corner.cuh"

constexpr int TILE = 32;
constexpr int WARPS = 8;

extern "C" __global__ void naive(const float* x, float* y, int rows, int cols) {
    const Corner corner = tile_corner(TILE, rows);
    for (int step = 0; step < TILE; step += WARPS) {
        const int row = corner.row + step + threadIdx.y, col = corner.col + threadIdx.x;
        if (row < rows && col < cols) y[size_t(col) * rows + row] = x[size_t(row) * cols + col];
    }
}
