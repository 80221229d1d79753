// New: a thread takes four points along x, and starts the loads of its whole column before it uses any, which keeps
// enough bytes in flight to fill the memory bus. Neighbours in the plane come from the cache, so no barrier holds
// those loads back.
//
// Launch: a block of BLOCK_X x BLOCK_Y threads for each tile of 4 BLOCK_X x BLOCK_Y x PLANES points. u and next must
// start at multiples of 16 bytes.

#include "heat.cuh"

// Four points of a row, of which `count` exist. In aligned rows all four do.
template <bool ALIGNED>
__device__ __forceinline__ float4 load4(const float* __restrict__ from, int count) {
    if constexpr (ALIGNED) return *reinterpret_cast<const float4*>(from);
    return {from[0], from[min(1, count - 1)], from[min(2, count - 1)], from[min(3, count - 1)]};
}

template <bool ALIGNED>
__device__ __forceinline__ void store4(float* to, int count, float4 values) {
    if constexpr (ALIGNED) {
        *reinterpret_cast<float4*>(to) = values;
    } else {
        to[0] = values.x;
        if (count > 1) to[1] = values.y;
        if (count > 2) to[2] = values.z;
        if (count > 3) to[3] = values.w;
    }
}

template <bool ALIGNED>
__device__ __forceinline__ void step_column(const float* __restrict__ u, float* __restrict__ next, Grid grid, int x,
                                            int y, int first_z, float rate) {
    const int count = grid.nx - x;
    float4 column[PLANES + 2];
#pragma unroll
    for (int k = 0; k < PLANES + 2; k++) column[k] = load4<ALIGNED>(u + grid.nearest(x, y, first_z + k - 1), count);

    // On a face, a point stands in for the neighbour that it lacks.
    const int to_west = x > 0 ? -1 : 0, to_east = count > 4 ? 4 : 0;
    const int to_north = y > 0 ? -grid.nx : 0, to_south = y < grid.ny - 1 ? grid.nx : 0;
#pragma unroll
    for (int k = 0; k < PLANES; k++) {
        const int z = first_z + k;
        const size_t i = grid.nearest(x, y, z);
        const float4 below = column[k], here = column[k + 1], above = column[k + 2];
        const float4 north = load4<ALIGNED>(u + i + to_north, count), south = load4<ALIGNED>(u + i + to_south, count);
        const float west = u[i + to_west], east = u[i + to_east];

        float4 out = {heat(rate, here.x, west, here.y, north.x, south.x, below.x, above.x),
                      heat(rate, here.y, here.x, here.z, north.y, south.y, below.y, above.y),
                      heat(rate, here.z, here.y, here.w, north.z, south.z, below.z, above.z),
                      heat(rate, here.w, here.z, east, north.w, south.w, below.w, above.w)};
        if (!grid.is_interior(x, y, z)) out.x = here.x;
        if (!grid.is_interior(x + 1, y, z)) out.y = here.y;
        if (!grid.is_interior(x + 2, y, z)) out.z = here.z;
        if (!grid.is_interior(x + 3, y, z)) out.w = here.w;
        if (z < grid.nz) store4<ALIGNED>(next + i, count, out);
    }
}

extern "C" __global__ void vectorized(const float* __restrict__ u, float* __restrict__ next, int nx, int ny, int nz,
                                      float rate) {
    const Grid grid{nx, ny, nz};
    const int3 corner = grid.tile_corner(4 * BLOCK_X, BLOCK_Y, PLANES);
    const int x = corner.x + 4 * threadIdx.x, y = corner.y + threadIdx.y;
    if (!grid.holds(x, y, corner.z)) return;
    if (nx % 4 == 0) {
        step_column<true>(u, next, grid, x, y, corner.z, rate);
    } else {
        step_column<false>(u, next, grid, x, y, corner.z, rate);
    }
}
