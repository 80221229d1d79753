__device__ float warp_sum(float value) {
    for (int half = 16; half > 0; half /= 2) value += __shfl_down_sync(0xffffffff, value, half);
    return value;
}

__global__ void sum(const float* x, float* total, int n) {
    float own = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) own += x[i];
    own = warp_sum(own);
    if (threadIdx.x % 32 == 0) atomicAdd(total, own);
}

extern "C" void solve(const float* x, float* total, int n) {
    cudaMemset(total, 0, sizeof(float));
    sum<<<(n + 2047) / 2048, 256>>>(x, total, n);
}
