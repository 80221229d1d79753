__global__ void matmul(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[64][16], b_tile[16][64];
    int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 64 + ty, col = blockIdx.x * 64 + tx;
    float sum[4][4] = {};
    for (int start = 0; start < k; start += 16) {
        for (int on = 0; on < 64; on += 16) {
            a_tile[ty + on][tx] = row + on < m && start + tx < k ? a[(row + on) * k + start + tx] : 0;
            b_tile[ty][tx + on] = start + ty < k && col + on < n ? b[(start + ty) * n + col + on] : 0;
        }
        __syncthreads();
        for (int i = 0; i < 16; ++i) {
            for (int r = 0; r < 4; ++r) {
                for (int s = 0; s < 4; ++s) sum[r][s] += a_tile[ty + 16 * r][i] * b_tile[i][tx + 16 * s];
            }
        }
        __syncthreads();
    }
    for (int r = 0; r < 4; ++r) {
        for (int s = 0; s < 4; ++s) {
            if (row + 16 * r < m && col + 16 * s < n) c[(row + 16 * r) * n + col + 16 * s] = sum[r][s];
        }
    }
}

extern "C" void solve(const float* a, const float* b, float* c, int m, int n, int k) {
    dim3 block(16, 16), grid((n + 63) / 64, (m + 63) / 64);
    matmul<<<grid, block>>>(a, b, c, m, n, k);
}
