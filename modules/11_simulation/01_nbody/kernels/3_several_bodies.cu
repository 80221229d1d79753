// The limit is now the issue rate: every instruction that is not one of a pull's 13 is a loss. So a thread takes
// several bodies, and each load from the tile serves them all.
//
// That leaves too few blocks to fill the SMs evenly. So the tiles are shared out as well, among the rows of the grid,
// and a call of the library adds up the rows' parts.
//
// Launch: blocks of TILE, with a thread for each BODIES bodies, in any number of rows.

#include "gravity.cuh"

constexpr int TILE = 128, BODIES = 4;

extern "C" __global__ void __launch_bounds__(TILE)
    several_bodies(const float4* bodies, Field* parts, int count, float softening) {
    __shared__ float4 tile[TILE];
    const int start = blockIdx.x * TILE * BODIES + threadIdx.x;
    float4 own[BODIES];
    Field fields[BODIES] = {};
#pragma unroll
    for (int k = 0; k < BODIES; k++) own[k] = bodies[min(start + k * TILE, count - 1)];

    for (int first = blockIdx.y * TILE; first < count; first += gridDim.y * TILE) {
        tile[threadIdx.x] = first + threadIdx.x < count ? bodies[first + threadIdx.x] : float4{};
        __syncthreads();  // The tile is whole.
        // After a heavy neighbour's pull, FP32 would round light ones away if they came one at a time.
        Field of_tile[BODIES] = {};
#pragma unroll 16
        for (int other = 0; other < TILE; other++) {
#pragma unroll
            for (int k = 0; k < BODIES; k++) add_pull(of_tile[k], own[k], tile[other], softening);
        }
#pragma unroll
        for (int k = 0; k < BODIES; k++) fields[k] += of_tile[k];
        __syncthreads();  // All have used it.
    }
#pragma unroll
    for (int k = 0; k < BODIES; k++) {
        if (start + k * TILE < count) parts[size_t(blockIdx.y) * count + start + k * TILE] = fields[k];
    }
}
