__device__ float for_even(float x) {
    float v = 0;
    for (int step = 0; step < 100; ++step) v = 0.5f * v + x;
    return v;
}

__device__ float for_odd(float x) {
    float v = 0;
    for (int step = 0; step < 100; ++step) v = fmaxf(x - v, 0.25f * v);
    return v;
}

__global__ void even_odd(const float* x, float* y, int n) {
    int i = 2 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (i < n) y[i] = for_even(x[i]);
    if (i + 1 < n) y[i + 1] = for_odd(x[i + 1]);
}

extern "C" void solve(const float* x, float* y, int n) { even_odd<<<(n + 511) / 512, 256>>>(x, y, n); }
