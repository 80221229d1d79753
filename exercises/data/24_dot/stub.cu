__global__ void dot(const float* a, const float* b, float* total, int n) {
    // Your kernel.
}

extern "C" void solve(const float* a, const float* b, float* total, int n) {
    // Launch the kernel.
}
