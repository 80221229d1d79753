// One thread for each element. The host defines OP as +, - or *.
//
// Launch: blocks of 256 threads, one for each 256 elements.

extern "C" __global__ void elementwise(const float* a, const float* b, float* c, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] OP b[i];
}
