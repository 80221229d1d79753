__global__ void maximum(const float* x, float* largest, int n) {
    // Your kernel.
}

extern "C" void solve(const float* x, float* largest, int n) {
    // Launch it twice.
}
