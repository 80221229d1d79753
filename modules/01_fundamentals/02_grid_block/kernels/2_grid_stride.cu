// A grid of any size covers a line of any length: each thread starts where it would have, and then steps by the number
// of threads in the grid. At every step, neighbouring threads still have neighbouring elements.
extern "C" __global__ void grid_stride(unsigned* block, unsigned* thread, size_t n) {
    size_t stride = size_t(gridDim.x) * blockDim.x;
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) {
        block[i] = blockIdx.x;
        thread[i] = threadIdx.x;
    }
}
