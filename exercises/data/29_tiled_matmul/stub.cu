__global__ void matmul(const float* a, const float* b, float* c, int m, int n, int k) {
    // Your kernel.
}

extern "C" void solve(const float* a, const float* b, float* c, int m, int n, int k) {
    // Launch the kernel.
}
