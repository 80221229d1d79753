__global__ void row_sums(const float* x, float* sums, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum;
    for (int col = 0; col < cols; ++col) sum += x[row * cols + col];
    sums[row] = sum;
}

extern "C" void solve(const float* x, float* sums, int rows, int cols) {
    row_sums<<<(rows + 127) / 128, 128>>>(x, sums, rows, cols);
}
