__global__ void scale_by(const float* x, const float* factor, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = factor[0] * x[i];
}

extern "C" void solve(const float* x, const float* factor, float* y, int n) {
    scale_by<<<(n + 255) / 256, 256>>>(x, factor, y, n);
}
