__global__ void blur(const float* x, float* y, int rows, int cols) {
    __shared__ float tile[10][34];
    int tx = threadIdx.x, ty = threadIdx.y, top = blockIdx.y * 8, left = blockIdx.x * 32;
    for (int i = ty * 32 + tx; i < 10 * 34; i += 256) {
        int row = min(max(top + i / 34 - 1, 0), rows - 1), col = min(max(left + i % 34 - 1, 0), cols - 1);
        tile[i / 34][i % 34] = x[row * cols + col];
    }
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < 9; ++i) sum += tile[ty + i / 3][tx + i % 3];
    if (top + ty < rows && left + tx < cols) y[(top + ty) * cols + left + tx] = sum / 9;
}

extern "C" void solve(const float* x, float* y, int rows, int cols) {
    dim3 block(32, 8), grid((cols + 31) / 32, (rows + 7) / 8);
    blur<<<grid, block>>>(x, y, rows, cols);
}
