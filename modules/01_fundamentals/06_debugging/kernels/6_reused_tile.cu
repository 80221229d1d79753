// A loop that reuses a tile needs two barriers. The second is the one that gets forgotten: without it, a quick warp
// stores its next values while the tile is still being read.
#include "common.cuh"

constexpr unsigned TILES = 4;

extern "C" __global__ void buggy(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    for (unsigned t = 0; t < TILES; ++t) {
        tile[threadIdx.x] = value_at(x, (blockIdx.x * TILES + t) * THREADS + threadIdx.x, n);
        __syncthreads();
        if (threadIdx.x == 0) atomicAdd(sum, add_up(tile));
    }
}

extern "C" __global__ void fixed(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    for (unsigned t = 0; t < TILES; ++t) {
        tile[threadIdx.x] = value_at(x, (blockIdx.x * TILES + t) * THREADS + threadIdx.x, n);
        __syncthreads();  // The tile is full.
        if (threadIdx.x == 0) atomicAdd(sum, add_up(tile));
        __syncthreads();  // The tile has been read.
    }
}
