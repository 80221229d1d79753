__global__ void scale(const float* x, float* y, int n) {
    int threads = gridDim.x * blockDim.x;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += threads) y[i] = 2 * x[i] + 1;
}

extern "C" void solve(const float* x, float* y, int n) { scale<<<4, 64>>>(x, y, n); }
