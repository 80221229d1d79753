// One thread adds up what the whole block stored. Warps run at their own pace, so it may start before they have stored.
#include "common.cuh"

extern "C" __global__ void buggy(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    tile[threadIdx.x] = value_at(x, global_index(), n);
    if (threadIdx.x == THREADS - 1) atomicAdd(sum, add_up(tile));
}

extern "C" __global__ void fixed(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    tile[threadIdx.x] = value_at(x, global_index(), n);
    __syncthreads();  // Every store comes before the first load.
    if (threadIdx.x == THREADS - 1) atomicAdd(sum, add_up(tile));
}
