__global__ void scale(const float* x, float* y, int n) {
    int first = blockIdx.x * blockDim.x * 8 + threadIdx.x;
    for (int k = 0; k < 8; ++k) {
        int i = first + k * blockDim.x;
        if (i < n) y[i] = 2 * x[i] + 1;
    }
}

extern "C" void solve(const float* x, float* y, int n) { scale<<<(n + 2047) / 2048, 256>>>(x, y, n); }
