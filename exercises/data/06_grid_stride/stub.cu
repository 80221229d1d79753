__global__ void scale(const float* x, float* y, int n) {
    // Your kernel.
}

extern "C" void solve(const float* x, float* y, int n) { scale<<<4, 64>>>(x, y, n); }
