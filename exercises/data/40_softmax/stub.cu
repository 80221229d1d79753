// Every lane gets the result.
__device__ float warp_sum(float value) {
    for (int d = 16; d > 0; d /= 2) value += __shfl_xor_sync(0xffffffff, value, d);
    return value;
}

__device__ float warp_max(float value) {
    for (int d = 16; d > 0; d /= 2) value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, d));
    return value;
}

__global__ void softmax(const float* x, float* y, int rows, int cols) {
    // Your kernel.
}

extern "C" void solve(const float* x, float* y, int rows, int cols) {
    // Launch the kernel.
}
