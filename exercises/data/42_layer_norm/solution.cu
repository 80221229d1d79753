// Every lane gets the result.
__device__ float warp_sum(float value) {
    for (int d = 16; d > 0; d /= 2) value += __shfl_xor_sync(0xffffffff, value, d);
    return value;
}

__global__ void layer_norm(const float* x, float* y, int rows, int cols) {
    x += blockIdx.x * cols;
    y += blockIdx.x * cols;
    int lane = threadIdx.x;
    float sum = 0, squares = 0;
    for (int i = lane; i < cols; i += 32) sum += x[i];
    float mean = warp_sum(sum) / cols;
    for (int i = lane; i < cols; i += 32) squares += (x[i] - mean) * (x[i] - mean);
    float scale = rsqrtf(warp_sum(squares) / cols + 1e-5f);
    for (int i = lane; i < cols; i += 32) y[i] = (x[i] - mean) * scale;
}

extern "C" void solve(const float* x, float* y, int rows, int cols) { layer_norm<<<rows, 32>>>(x, y, rows, cols); }
