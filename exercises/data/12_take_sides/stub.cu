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
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    y[i] = i % 2 == 0 ? for_even(x[i]) : for_odd(x[i]);
}

extern "C" void solve(const float* x, float* y, int n) { even_odd<<<(n + 255) / 256, 256>>>(x, y, n); }
