// New: no other thread reads the values below and above a point, so they stay in registers. Only the current plane is
// shared.
//
// Launch: as `coarsened`.

#include "heat.cuh"

extern "C" __global__ void register_tiled(const float* u, float* next, int nx, int ny, int nz, float rate) {
    __shared__ Plane plane;
    const Grid grid{nx, ny, nz};
    const int3 corner = grid.tile_corner(BLOCK_X, BLOCK_Y, PLANES);
    const int x = corner.x + threadIdx.x, y = corner.y + threadIdx.y;

    float below = u[grid.nearest(x, y, corner.z - 1)], here = u[grid.nearest(x, y, corner.z)];
    for (int z = corner.z; z < min(corner.z + PLANES, nz); z++) {
        const float above = u[grid.nearest(x, y, z + 1)];
        plane[threadIdx.y + 1][threadIdx.x + 1] = here;
        load_halo(plane, u, grid, x, y, z);
        __syncthreads();  // The plane is whole before anyone reads a neighbour.

        const float stepped = heat(rate, plane, below, above);
        if (grid.holds(x, y, z)) next[grid.index(x, y, z)] = grid.is_interior(x, y, z) ? stepped : here;
        below = here, here = above;
        __syncthreads();  // Everyone has read the plane before it is overwritten.
    }
}
