// Replaces each negative value by zero.
//
// Launch: blocks of 256 threads, one thread for each element.

extern "C" __global__ void relu(float* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = fmaxf(y[i], 0.0f);
}
