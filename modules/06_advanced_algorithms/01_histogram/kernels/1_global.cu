// One thread for each byte, and an atomic addition to its bin in global memory. The whole GPU queues at 256 counters.
//
// Launch: blocks of 1024 threads, one for each 1024 bytes. `counts` must start at zero, in every rung.

extern "C" __global__ void global(const unsigned char* x, unsigned* counts, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&counts[x[i]], 1);
}
