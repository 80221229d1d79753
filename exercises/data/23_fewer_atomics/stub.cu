__global__ void sum(const float* x, float* total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, x[i]);
}

extern "C" void solve(const float* x, float* total, int n) {
    cudaMemset(total, 0, sizeof(float));
    sum<<<(n + 255) / 256, 256>>>(x, total, n);
}
