__global__ void multiply(const unsigned* offsets, const unsigned* columns, const float* values, const float* x,
                         float* y, int n) {
    // Your kernel.
}

extern "C" void solve(const unsigned* offsets, const unsigned* columns, const float* values, const float* x, float* y,
                      int n) {
    // Launch the kernel.
}
