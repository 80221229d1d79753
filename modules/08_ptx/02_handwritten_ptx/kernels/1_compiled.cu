// z = a * x + y, for the compiler to translate. The lesson prints what it makes of it.
//
// Launch: blocks of 256 threads, one thread for each element.

extern "C" __global__ void compiled(float a, const float* x, const float* y, float* z, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) z[i] = a * x[i] + y[i];
}
