// A thread for each point, which loads all seven values from global memory.
//
// Launch: a block for each tile of BLOCK_X x BLOCK_Y x BLOCK_Z points.

#include "heat.cuh"

extern "C" __global__ void naive(const float* u, float* next, int nx, int ny, int nz, float rate) {
    const Grid grid{nx, ny, nz};
    const int3 corner = grid.tile_corner(BLOCK_X, BLOCK_Y, BLOCK_Z);
    const int x = corner.x + threadIdx.x, y = corner.y + threadIdx.y, z = corner.z + threadIdx.z;
    if (!grid.holds(x, y, z)) return;

    const size_t i = grid.index(x, y, z), plane = size_t(nx) * ny;
    next[i] = grid.is_interior(x, y, z)
                  ? heat(rate, u[i], u[i - 1], u[i + 1], u[i - nx], u[i + nx], u[i - plane], u[i + plane])
                  : u[i];
}
