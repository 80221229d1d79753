// Every lane gets the result.
__device__ float warp_sum(float value) {
    for (int d = 16; d > 0; d /= 2) value += __shfl_xor_sync(0xffffffff, value, d);
    return value;
}

__global__ void layer_norm(const float* x, float* y, int rows, int cols) {
    // Your kernel.
}

extern "C" void solve(const float* x, float* y, int rows, int cols) {
    // Launch the kernel.
}
