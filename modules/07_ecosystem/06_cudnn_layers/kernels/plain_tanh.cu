// The same work as cuDNN's tanh. A layer this simple needs no library, and written out it can be fused into a
// neighbour.
//
// Launch: blocks of 256 threads, one thread for each element.

extern "C" __global__ void plain_tanh(const float* x, float* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = tanhf(x[i]);
}
