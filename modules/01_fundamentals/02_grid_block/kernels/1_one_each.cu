// One thread for each element of a line. Each thread signs its element with its block's number and its own.
extern "C" __global__ void one_each(unsigned* block, unsigned* thread, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    block[i] = blockIdx.x;
    thread[i] = threadIdx.x;
}
