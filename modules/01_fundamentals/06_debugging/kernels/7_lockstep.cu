// Old code assumes that the lanes of a warp move in lockstep, and so need no barrier between them. Since Volta they
// need not move together, and the compiler may keep a value in a register, or reorder the accesses.
#include "common.cuh"

extern "C" __global__ void buggy(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    unsigned lane = threadIdx.x % 32;
    tile[threadIdx.x] = value_at(x, global_index(), n);
    __syncwarp();
    for (unsigned distance = 16; distance > 0; distance /= 2) {
        if (lane < distance) tile[threadIdx.x] += tile[threadIdx.x + distance];
    }
    if (lane == 0) atomicAdd(sum, tile[threadIdx.x]);
}

extern "C" __global__ void fixed(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    unsigned lane = threadIdx.x % 32;
    tile[threadIdx.x] = value_at(x, global_index(), n);
    __syncwarp();
    for (unsigned distance = 16; distance > 0; distance /= 2) {
        if (lane < distance) tile[threadIdx.x] += tile[threadIdx.x + distance];
        __syncwarp();  // This step's sums come before the next step's loads.
    }
    if (lane == 0) atomicAdd(sum, tile[threadIdx.x]);
}
