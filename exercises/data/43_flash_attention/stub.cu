__global__ void attention(const float* q, const float* k, const float* v, float* out, int n) {
    // Your kernel.
}

extern "C" void solve(const float* q, const float* k, const float* v, float* out, int n) {
    // Launch the kernel.
}
