// y = 2x + 1, with one element for each thread, in blocks of any size. A thread asks for 4 bytes and then waits
// hundreds of clocks for them, so only many threads can keep the memory busy. That is latency hiding.
extern "C" __global__ void one_each(const float* x, float* y, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i] + 1;
}
