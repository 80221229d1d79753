// The upper half of each warp hands its values to the lower half, and only the lower half, which is to read them, goes
// to the barrier. It waits there for the upper half, which waits for it at the shuffle. On a GPU this can hang.
#include "common.cuh"

extern "C" __global__ void buggy(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    unsigned lane = threadIdx.x % 32, total = value_at(x, global_index(), n);
    tile[threadIdx.x] = total;
    if (lane < 16) {
        __syncthreads();
        total += tile[threadIdx.x + 16];
    }
    for (unsigned distance = 8; distance > 0; distance /= 2) total += __shfl_down_sync(ALL_LANES, total, distance);
    if (lane == 0) atomicAdd(sum, total);
}

extern "C" __global__ void fixed(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    unsigned lane = threadIdx.x % 32, total = value_at(x, global_index(), n);
    tile[threadIdx.x] = total;
    __syncthreads();  // Outside the branch, where every thread reaches it.
    if (lane < 16) total += tile[threadIdx.x + 16];
    for (unsigned distance = 8; distance > 0; distance /= 2) total += __shfl_down_sync(ALL_LANES, total, distance);
    if (lane == 0) atomicAdd(sum, total);
}
