__device__ float warp_sum(float value) {
    for (int half = 16; half > 0; half /= 2) value += __shfl_down_sync(0xffffffff, value, half);
    return value;
}

__global__ void dot(const float* a, const float* b, float* total, int n) {
    __shared__ float of_warp[8];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    float sum = warp_sum(i < n ? a[i] * b[i] : 0);
    if (t % 32 == 0) of_warp[t / 32] = sum;
    __syncthreads();
    if (t >= 32) return;
    sum = warp_sum(t < 8 ? of_warp[t] : 0);
    if (t == 0) atomicAdd(total, sum);
}

extern "C" void solve(const float* a, const float* b, float* total, int n) {
    cudaMemset(total, 0, sizeof(float));
    dot<<<(n + 255) / 256, 256>>>(a, b, total, n);
}
