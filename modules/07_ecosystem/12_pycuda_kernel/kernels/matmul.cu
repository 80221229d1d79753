// C = A · Bᵀ on the CUDA cores, in tiles of 64 x 64. A thread keeps 4 x 4 sums.
//
// Launch: a block of 16 x 16 threads for each tile, counted along the rows of tiles.

#include <cuda_fp16.h>

constexpr int TILE = 64, SIDE = 16, EACH = TILE / SIDE;

extern "C" __global__ void matmul(const half* a, const half* b, half* c, int m, int n, int k) {
    __shared__ float of_a[TILE][SIDE + 1], of_b[TILE][SIDE + 1];
    const int across = (n + TILE - 1) / TILE, x = threadIdx.x, y = threadIdx.y;
    const size_t top = blockIdx.x / across * TILE, left = blockIdx.x % across * TILE;
    float sums[EACH][EACH] = {};
    for (int start = 0; start < k; start += SIDE) {
        for (int line = y; line < TILE; line += SIDE) {
            of_a[line][x] = top + line < m && start + x < k ? float(a[(top + line) * k + start + x]) : 0;
            of_b[line][x] = left + line < n && start + x < k ? float(b[(left + line) * k + start + x]) : 0;
        }
        __syncthreads();  // Both tiles are full.
        for (int step = 0; step < SIDE; step++) {
            for (int i = 0; i < EACH; i++) {
                for (int j = 0; j < EACH; j++) sums[i][j] += of_a[y + SIDE * i][step] * of_b[x + SIDE * j][step];
            }
        }
        __syncthreads();  // Both have been read.
    }
    for (int i = 0; i < EACH; i++) {
        for (int j = 0; j < EACH; j++) {
            const size_t row = top + y + SIDE * i, column = left + x + SIDE * j;
            if (row < m && column < n) c[row * n + column] = sums[i][j];
        }
    }
}
