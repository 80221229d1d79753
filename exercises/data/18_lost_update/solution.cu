__global__ void count_positive(const float* x, int* count, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && x[i] > 0) atomicAdd(count, 1);
}

extern "C" void solve(const float* x, int* count, int n) {
    cudaMemset(count, 0, sizeof(int));
    count_positive<<<(n + 255) / 256, 256>>>(x, count, n);
}
