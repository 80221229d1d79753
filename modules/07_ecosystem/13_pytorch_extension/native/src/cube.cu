// The smallest operator, step 1 of 3: the kernel. Launch: a thread for each element.
extern "C" __global__ void cube(const float* x, float* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] * x[i] * x[i];
}
