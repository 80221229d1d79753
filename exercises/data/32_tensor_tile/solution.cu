#include <mma.h>
using namespace nvcuda::wmma;

__global__ void matmul(const half* a, const half* b, float* c, int m, int n, int k) {
    int row = blockIdx.y * 16, col = blockIdx.x * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> a_tile;
    fragment<matrix_b, 16, 16, 16, half, row_major> b_tile;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    for (int i = 0; i < k; i += 16) {
        load_matrix_sync(a_tile, a + row * k + i, k);
        load_matrix_sync(b_tile, b + i * n + col, n);
        mma_sync(sum, a_tile, b_tile, sum);
    }
    store_matrix_sync(c + row * n + col, sum, n, mem_row_major);
}

extern "C" void solve(const half* a, const half* b, float* c, int m, int n, int k) {
    matmul<<<dim3(n / 16, m / 16), 32>>>(a, b, c, m, n, k);
}
