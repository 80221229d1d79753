// New: a flat block walks along z, with three planes in shared memory that take turns as below, here and above. The
// tile is now deep without needing more threads, so far less of what is loaded is halo.
//
// Launch: a block of BLOCK_X x BLOCK_Y threads for each tile of BLOCK_X x BLOCK_Y x PLANES points.

#include "heat.cuh"

extern "C" __global__ void coarsened(const float* u, float* next, int nx, int ny, int nz, float rate) {
    __shared__ Plane planes[3];
    const Grid grid{nx, ny, nz};
    const int3 corner = grid.tile_corner(BLOCK_X, BLOCK_Y, PLANES);
    const int x = corner.x + threadIdx.x, y = corner.y + threadIdx.y;
    const int i = threadIdx.y + 1, j = threadIdx.x + 1;

    int below = 0, here = 1, above = 2;
    planes[below][i][j] = u[grid.nearest(x, y, corner.z - 1)];
    planes[here][i][j] = u[grid.nearest(x, y, corner.z)];
    for (int z = corner.z; z < min(corner.z + PLANES, nz); z++) {
        planes[above][i][j] = u[grid.nearest(x, y, z + 1)];
        load_halo(planes[here], u, grid, x, y, z);
        // This plane is whole before anyone reads a neighbour. One barrier is enough: a thread that runs ahead writes
        // to the other two planes, of which a slower thread reads only its own points.
        __syncthreads();

        const float stepped = heat(rate, planes[here], planes[below][i][j], planes[above][i][j]);
        if (grid.holds(x, y, z)) next[grid.index(x, y, z)] = grid.is_interior(x, y, z) ? stepped : planes[here][i][j];
        const int spare = below;
        below = here, here = above, above = spare;
    }
}
