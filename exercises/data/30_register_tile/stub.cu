__global__ void matmul(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[16][16], b_tile[16][16];
    int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 16 + ty, col = blockIdx.x * 16 + tx;
    float sum = 0;
    for (int start = 0; start < k; start += 16) {
        a_tile[ty][tx] = row < m && start + tx < k ? a[row * k + start + tx] : 0;
        b_tile[ty][tx] = start + ty < k && col < n ? b[(start + ty) * n + col] : 0;
        __syncthreads();
        for (int i = 0; i < 16; ++i) sum += a_tile[ty][i] * b_tile[i][tx];
        __syncthreads();  // Nobody refills a tile that is still being read.
    }
    if (row < m && col < n) c[row * n + col] = sum;
}

extern "C" void solve(const float* a, const float* b, float* c, int m, int n, int k) {
    dim3 block(16, 16), grid((n + 15) / 16, (m + 15) / 16);
    matmul<<<grid, block>>>(a, b, c, m, n, k);
}
