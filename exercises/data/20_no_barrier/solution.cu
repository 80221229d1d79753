__global__ void smooth(const float* x, float* y, int n) {
    __shared__ float tile[256 + 2];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    tile[t + 1] = i < n ? x[i] : 0;
    if (t == 0) tile[0] = i > 0 ? x[i - 1] : 0;
    if (t == 255) tile[257] = i + 1 < n ? x[i + 1] : 0;
    __syncthreads();
    if (i < n) y[i] = tile[t] + tile[t + 1] + tile[t + 2];
}

extern "C" void solve(const float* x, float* y, int n) { smooth<<<(n + 255) / 256, 256>>>(x, y, n); }
