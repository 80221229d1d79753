__global__ void blur(const float* x, float* y, int rows, int cols) {
    // Your kernel.
}

extern "C" void solve(const float* x, float* y, int rows, int cols) {
    // Launch the kernel.
}
