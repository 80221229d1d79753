// New: each block counts into bins of its own in shared memory, and adds them to the global ones once, at the end. That
// pays only if a block counts many bytes, so there are few blocks, and they loop.
//
// Launch: blocks of 1024 threads, as many as run at once.

constexpr int BINS = 256;

extern "C" __global__ void privatized(const unsigned char* x, unsigned* counts, size_t n) {
    __shared__ unsigned bins[BINS];
    if (threadIdx.x < BINS) bins[threadIdx.x] = 0;
    __syncthreads();  // The bins are clear before anyone counts.

    const size_t thread = size_t(blockIdx.x) * blockDim.x + threadIdx.x, threads = size_t(gridDim.x) * blockDim.x;
    for (size_t i = thread; i < n; i += threads) atomicAdd(&bins[x[i]], 1);
    __syncthreads();  // Everyone has counted before the bins are read.

    if (threadIdx.x < BINS) atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}
