// A block fetches a tile of bodies together, into shared memory. The inner loop then has a fixed length and fixed
// addresses, so unrolled it is one load and the arithmetic. Places past the last body get no mass.
//
// Launch: blocks of TILE, with a thread for each body.

#include "gravity.cuh"

constexpr int TILE = 256;

extern "C" __global__ void tiled(const float4* bodies, Field* fields, int count, float softening) {
    __shared__ float4 tile[TILE];
    const int i = blockIdx.x * TILE + threadIdx.x;
    const float4 own = bodies[min(i, count - 1)];
    Field field{};
    for (int first = 0; first < count; first += TILE) {
        tile[threadIdx.x] = first + threadIdx.x < count ? bodies[first + threadIdx.x] : float4{};
        __syncthreads();  // The tile is whole.
#pragma unroll 16
        for (int other = 0; other < TILE; other++) add_pull(field, own, tile[other], softening);
        __syncthreads();  // All have used it.
    }
    if (i < count) fields[i] = field;
}
