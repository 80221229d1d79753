__global__ void reverse(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[n - 1 - i];
}

extern "C" void solve(const float* x, float* y, int n) { reverse<<<(n + 255) / 256, 256>>>(x, y, n); }
