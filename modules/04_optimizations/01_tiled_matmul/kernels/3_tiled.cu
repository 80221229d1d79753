// New: the block copies a tile of A and a tile of B into shared memory, and uses each value there 32 times.
//
// Launch: blocks of 32 x 32 threads, one for each 32 x 32 tile of C; blockIdx.x counts columns, blockIdx.y rows.

constexpr int TILE = 32;

extern "C" __global__ void tiled(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[TILE][TILE];
    __shared__ float b_tile[TILE][TILE];

    const int x = threadIdx.x, y = threadIdx.y;
    const int row = blockIdx.y * TILE + y;
    const int col = blockIdx.x * TILE + x;

    // A thread outside C must not return early: the others need it to fill its place in the tiles.
    float sum = 0.0f;
    for (int k0 = 0; k0 < k; k0 += TILE) {
        // Whatever lies outside a matrix counts as zero, which leaves the sum as it is.
        a_tile[y][x] = row < m && k0 + x < k ? a[size_t(row) * k + k0 + x] : 0.0f;
        b_tile[y][x] = k0 + y < k && col < n ? b[size_t(k0 + y) * n + col] : 0.0f;
        __syncthreads();  // The tiles are complete before anyone reads them.

        for (int i = 0; i < TILE; i++) {
            sum += a_tile[y][i] * b_tile[i][x];
        }
        __syncthreads();  // Everyone has read the tiles before anyone overwrites them.
    }
    if (row < m && col < n) c[size_t(row) * n + col] = sum;
}
