__global__ void add_to_rows(const float* x, const float* bias, float* y, int rows, int cols) {
    // Your kernel.
}

extern "C" void solve(const float* x, const float* bias, float* y, int rows, int cols) {
    // Launch the kernel.
}
