__device__ float warp_sum(float value) {
    for (int half = 16; half > 0; half /= 2) value += __shfl_down_sync(0xffffffff, value, half);
    return value;
}

__global__ void sum(const float* x, float* total, int n) {
    int lane = threadIdx.x;
    float sum = warp_sum(lane < n ? x[lane] : 0);
    if (lane == 0) *total = sum;
}

extern "C" void solve(const float* x, float* total, int n) { sum<<<1, 32>>>(x, total, n); }
