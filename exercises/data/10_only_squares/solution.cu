__global__ void add_to_rows(const float* x, const float* bias, float* y, int rows, int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && col < cols) y[row * cols + col] = x[row * cols + col] + bias[col];
}

extern "C" void solve(const float* x, const float* bias, float* y, int rows, int cols) {
    dim3 block(32, 8), grid((cols + 31) / 32, (rows + 7) / 8);
    add_to_rows<<<grid, block>>>(x, bias, y, rows, cols);
}
