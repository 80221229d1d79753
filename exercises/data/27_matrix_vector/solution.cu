__device__ float warp_sum(float value) {
    for (int half = 16; half > 0; half /= 2) value += __shfl_down_sync(0xffffffff, value, half);
    return value;
}

__global__ void matrix_vector(const float* a, const float* x, float* y, int rows, int cols) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    float sum = 0;
    for (int col = lane; col < cols; col += 32) sum += a[row * cols + col] * x[col];
    sum = warp_sum(sum);
    if (lane == 0) y[row] = sum;
}

extern "C" void solve(const float* a, const float* x, float* y, int rows, int cols) {
    matrix_vector<<<(rows + 3) / 4, 128>>>(a, x, y, rows, cols);
}
