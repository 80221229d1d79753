__global__ void reverse(const float* x, float* y, int n) {
    // Your kernel.
}

extern "C" void solve(const float* x, float* y, int n) {
    // Launch the kernel.
}
