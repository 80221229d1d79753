// Shared memory does not start at zero: it holds what an earlier block left there. In the last block, the threads past
// the end leave their places unwritten.
#include "common.cuh"

extern "C" __global__ void buggy(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    if (global_index() < n) tile[threadIdx.x] = x[global_index()];
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(sum, add_up(tile));
}

extern "C" __global__ void fixed(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    tile[threadIdx.x] = global_index() < n ? x[global_index()] : 0;
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(sum, add_up(tile));
}
