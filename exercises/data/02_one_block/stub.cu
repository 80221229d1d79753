__global__ void add(const float* a, const float* b, float* c, int n) {
    // Your kernel.
}

extern "C" void solve(const float* a, const float* b, float* c, int n) {
    // Launch the kernel.
}
