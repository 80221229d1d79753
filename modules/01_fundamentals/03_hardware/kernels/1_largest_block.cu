// Puts two of the device's claims to the test. It is launched with the largest block that the device says it takes,
// and each thread reports which warp of that block it is in.
extern "C" __global__ void largest_block(unsigned* warp, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) warp[i] = threadIdx.x / warpSize;
}
