// New: 32 copies of each bin, side by side, one for each lane. Lane l then only ever touches bank l, so no data can
// cause a bank conflict. The additions stay atomic, because the block's warps share the copies.
//
// Launch: blocks of 1024 threads, as many as run at once.

#include "bytes.cuh"

constexpr int BINS = 256;
constexpr int LANES = 32;

extern "C" __global__ void per_lane(const unsigned char* x, unsigned* counts, size_t n) {
    __shared__ unsigned bins[BINS][LANES];
    const int lane = threadIdx.x % LANES;
    for (int bin = threadIdx.x / LANES; bin < BINS; bin += blockDim.x / LANES) bins[bin][lane] = 0;
    __syncthreads();  // The bins are clear before anyone counts.

    for_my_bytes(x, n, [&](unsigned byte) { atomicAdd(&bins[byte][lane], 1); });
    __syncthreads();  // Everyone has counted before the bins are read.

    if (threadIdx.x < BINS) {
        // Each lane starts at its own copy, which keeps these reads in different banks too.
        unsigned count = 0;
        for (int copy = 0; copy < LANES; copy++) count += bins[threadIdx.x][(lane + copy) % LANES];
        atomicAdd(&counts[threadIdx.x], count);
    }
}
