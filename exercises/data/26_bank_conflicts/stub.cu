__global__ void transpose(const float* x, float* y, int rows, int cols) {
    __shared__ float tile[32][32];
    int tx = threadIdx.x, ty = threadIdx.y, top = blockIdx.y * 32, left = blockIdx.x * 32;
    if (top + ty < rows && left + tx < cols) tile[ty][tx] = x[(top + ty) * cols + left + tx];
    __syncthreads();
    if (left + ty < cols && top + tx < rows) y[(left + ty) * rows + top + tx] = tile[tx][ty];
}

extern "C" void solve(const float* x, float* y, int rows, int cols) {
    dim3 block(32, 32), grid((cols + 31) / 32, (rows + 31) / 32);
    transpose<<<grid, block>>>(x, y, rows, cols);
}
