__global__ void matrix_vector(const float* a, const float* x, float* y, int rows, int cols) {
    // Your kernel.
}

extern "C" void solve(const float* a, const float* x, float* y, int rows, int cols) {
    // Launch the kernel.
}
