__global__ void add_to_rows(const float* x, const float* bias, float* y, int rows, int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && col < cols) y[row * rows + col] = x[row * rows + col] + bias[col];
}

extern "C" void solve(const float* x, const float* bias, float* y, int rows, int cols) {
    dim3 block(32, 8), grid((rows + 31) / 32, (cols + 7) / 8);
    add_to_rows<<<grid, block>>>(x, bias, y, rows, cols);
}
