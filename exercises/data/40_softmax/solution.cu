// Every lane gets the result.
__device__ float warp_sum(float value) {
    for (int d = 16; d > 0; d /= 2) value += __shfl_xor_sync(0xffffffff, value, d);
    return value;
}

__device__ float warp_max(float value) {
    for (int d = 16; d > 0; d /= 2) value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, d));
    return value;
}

__global__ void softmax(const float* x, float* y, int rows, int cols) {
    x += blockIdx.x * cols;
    y += blockIdx.x * cols;
    int lane = threadIdx.x;
    float largest = -INFINITY, sum = 0;
    for (int i = lane; i < cols; i += 32) largest = fmaxf(largest, x[i]);
    largest = warp_max(largest);
    for (int i = lane; i < cols; i += 32) sum += expf(x[i] - largest);
    sum = warp_sum(sum);
    for (int i = lane; i < cols; i += 32) y[i] = expf(x[i] - largest) / sum;
}

extern "C" void solve(const float* x, float* y, int rows, int cols) { softmax<<<rows, 32>>>(x, y, rows, cols); }
