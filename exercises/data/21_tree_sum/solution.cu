__global__ void sum(const float* x, float* total, int n) {
    __shared__ float partial[1024];
    int t = threadIdx.x;
    partial[t] = t < n ? x[t] : 0;
    __syncthreads();
    for (int half = 512; half > 0; half /= 2) {
        if (t < half) partial[t] += partial[t + half];
        __syncthreads();
    }
    if (t == 0) *total = partial[0];
}

extern "C" void solve(const float* x, float* total, int n) { sum<<<1, 1024>>>(x, total, n); }
