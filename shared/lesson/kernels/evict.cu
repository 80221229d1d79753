// Pushes everything else out of L2 by reading a buffer of zeros. Writing would leave dirty lines behind, and the timed
// kernel would pay for flushing them.
extern "C" __global__ void evict(uint4* zeros) {
    uint4* mine = zeros + size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    // Never true, but the compiler cannot know that, so it keeps the load.
    if (mine->x != 0) mine->y = 0;
}
