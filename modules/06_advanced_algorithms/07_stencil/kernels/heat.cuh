// What all the rungs share. The host defines the block's shape, BLOCK_X x BLOCK_Y x BLOCK_Z, and PLANES: how far along
// z each thread goes.
#pragma once

// One step of the heat equation at a point: it moves towards each of its six neighbours by `rate` of the difference.
__device__ __forceinline__ float heat(float rate, float centre, float west, float east, float north, float south,
                                      float below, float above) {
    return (1.0f - 6.0f * rate) * centre + rate * ((west + east) + (north + south) + (below + above));
}

struct Grid {
    int nx, ny, nz;

    __device__ size_t index(int x, int y, int z) const { return (size_t(z) * ny + y) * nx + x; }

    __device__ bool holds(int x, int y, int z) const { return x < nx && y < ny && z < nz; }

    // Points on the six faces keep their values.
    __device__ bool is_interior(int x, int y, int z) const {
        return x > 0 && x < nx - 1 && y > 0 && y < ny - 1 && z > 0 && z < nz - 1;
    }

    // The index of the nearest point, so that a halo can be loaded without a branch. No result uses a stand-in.
    __device__ size_t nearest(int x, int y, int z) const {
        return index(min(max(x, 0), nx - 1), min(max(y, 0), ny - 1), min(max(z, 0), nz - 1));
    }

    // Where this block's tile starts. The tiles are numbered along one grid dimension, as the others end at 65535.
    __device__ int3 tile_corner(int width, int height, int depth) const {
        const unsigned across = (nx + width - 1) / width, down = (ny + height - 1) / height;
        const unsigned row = blockIdx.x / across;
        return {int(blockIdx.x % across) * width, int(row % down) * height, int(row / down) * depth};
    }
};

// A block's part of one plane, with a halo of one point all round.
using Plane = float[BLOCK_Y + 2][BLOCK_X + 2];

// Threads on the block's rim copy the halo. Seven points never reach its corners.
__device__ __forceinline__ void load_halo(Plane& plane, const float* u, Grid grid, int x, int y, int z) {
    const int i = threadIdx.y + 1, j = threadIdx.x + 1;
    if (j == 1) plane[i][0] = u[grid.nearest(x - 1, y, z)];
    if (j == BLOCK_X) plane[i][j + 1] = u[grid.nearest(x + 1, y, z)];
    if (i == 1) plane[0][j] = u[grid.nearest(x, y - 1, z)];
    if (i == BLOCK_Y) plane[i + 1][j] = u[grid.nearest(x, y + 1, z)];
}

// The step at this thread's point of a plane.
__device__ __forceinline__ float heat(float rate, const Plane& plane, float below, float above) {
    const int i = threadIdx.y + 1, j = threadIdx.x + 1;
    return heat(rate, plane[i][j], plane[i][j - 1], plane[i][j + 1], plane[i - 1][j], plane[i + 1][j], below, above);
}
