// New: the block copies its tile and a halo to shared memory. A block has too few threads for a large cube, so the
// halo is about as large as the tile.
//
// Launch: as `naive`.

#include "heat.cuh"

extern "C" __global__ void tiled(const float* u, float* next, int nx, int ny, int nz, float rate) {
    __shared__ Plane tile[BLOCK_Z + 2];
    const Grid grid{nx, ny, nz};
    const int3 corner = grid.tile_corner(BLOCK_X, BLOCK_Y, BLOCK_Z);
    const int x = corner.x + threadIdx.x, y = corner.y + threadIdx.y, z = corner.z + threadIdx.z;
    const int k = threadIdx.z + 1, i = threadIdx.y + 1, j = threadIdx.x + 1;

    const float centre = u[grid.nearest(x, y, z)];
    tile[k][i][j] = centre;
    load_halo(tile[k], u, grid, x, y, z);
    if (k == 1) tile[0][i][j] = u[grid.nearest(x, y, z - 1)];
    if (k == BLOCK_Z) tile[k + 1][i][j] = u[grid.nearest(x, y, z + 1)];
    __syncthreads();  // The tile is whole before anyone reads a neighbour.

    if (!grid.holds(x, y, z)) return;
    next[grid.index(x, y, z)] =
        grid.is_interior(x, y, z) ? heat(rate, tile[k], tile[k - 1][i][j], tile[k + 1][i][j]) : centre;
}
