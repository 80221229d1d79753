// Halves each element in place. A kernel cannot tell managed memory from any other: all the rungs run this one.
extern "C" __global__ void halve(float* x, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= 0.5f;
}
