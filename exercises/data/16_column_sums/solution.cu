__global__ void column_sums(const float* x, float* sums, int rows, int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (col >= cols) return;
    float sum = 0;
    for (int row = 0; row < rows; ++row) sum += x[row * cols + col];
    sums[col] = sum;
}

extern "C" void solve(const float* x, float* sums, int rows, int cols) {
    column_sums<<<(cols + 127) / 128, 128>>>(x, sums, rows, cols);
}
