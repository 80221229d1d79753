__global__ void transpose(const float* x, float* y, int rows, int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && col < cols) y[col * rows + row] = x[row * cols + col];
}

extern "C" void solve(const float* x, float* y, int rows, int cols) {
    dim3 block(32, 8), grid((cols + 31) / 32, (rows + 7) / 8);
    transpose<<<grid, block>>>(x, y, rows, cols);
}
