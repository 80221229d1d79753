// y[i] = x[i] * x[i]. There is no loop: the launch starts a thread for each element.
extern "C" __global__ void square(const float* x, float* y, size_t n) {
    // The threads in the blocks before this one, plus this thread's place in its own. The cast keeps the product from
    // wrapping at 2^32.
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    // Threads come in whole blocks, so the last block may have some to spare.
    if (i < n) y[i] = x[i] * x[i];
}
