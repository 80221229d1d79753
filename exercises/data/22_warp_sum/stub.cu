__global__ void sum(const float* x, float* total, int n) {
    // Your kernel.
}

extern "C" void solve(const float* x, float* total, int n) {
    // Launch the kernel.
}
