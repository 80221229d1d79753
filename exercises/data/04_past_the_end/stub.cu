__global__ void scale(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= n) y[i] = 2 * x[i] + 1;
}

extern "C" void solve(const float* x, float* y, int n) { scale<<<(n + 255) / 256, 256>>>(x, y, n); }
