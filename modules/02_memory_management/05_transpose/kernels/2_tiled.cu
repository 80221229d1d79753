// New: the tile is transposed in shared memory, so that a warp both reads and writes 32 neighbours in global memory.
// But shared memory has 32 banks, and a whole column of this tile lies in one of them: reading it takes 32 turns.
//
// Launch: blocks of 32 x 8 threads, one for each 32 x 32 tile of x.

#include "corner.cuh"

constexpr int TILE = 32;
constexpr int WARPS = 8;

extern "C" __global__ void tiled(const float* x, float* y, int rows, int cols) {
    __shared__ float tile[TILE][TILE];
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
