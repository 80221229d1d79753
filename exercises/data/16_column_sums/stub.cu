__global__ void column_sums(const float* x, float* sums, int rows, int cols) {
    // Your kernel.
}

extern "C" void solve(const float* x, float* sums, int rows, int cols) {
    // Launch the kernel.
}
