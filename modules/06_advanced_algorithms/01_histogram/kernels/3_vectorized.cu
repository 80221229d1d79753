// New: 16 bytes in each load (bytes.cuh). Memory can now keep up, and the limit is shared memory: lanes whose bins
// differ but lie in the same bank must take turns.
//
// Launch: blocks of 1024 threads, as many as run at once.

#include "bytes.cuh"

constexpr int BINS = 256;

extern "C" __global__ void vectorized(const unsigned char* x, unsigned* counts, size_t n) {
    __shared__ unsigned bins[BINS];
    if (threadIdx.x < BINS) bins[threadIdx.x] = 0;
    __syncthreads();  // The bins are clear before anyone counts.

    for_my_bytes(x, n, [&](unsigned byte) { atomicAdd(&bins[byte], 1); });
    __syncthreads();  // Everyone has counted before the bins are read.

    if (threadIdx.x < BINS) atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}
