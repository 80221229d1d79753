__global__ void scale(const float* x, float* y, int n) {
    int first = (blockIdx.x * blockDim.x + threadIdx.x) * 8;
    for (int k = 0; k < 8; ++k) {
        int i = first + k;
        if (i < n) y[i] = 2 * x[i] + 1;
    }
}

extern "C" void solve(const float* x, float* y, int n) { scale<<<(n + 2047) / 2048, 256>>>(x, y, n); }
