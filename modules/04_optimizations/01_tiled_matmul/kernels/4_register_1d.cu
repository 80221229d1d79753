// New: a thread computes a column of 8 elements. It reads a value of B from shared memory once, and uses it 8 times
// from a register.
//
// Launch: blocks of 512 threads, one for each 64 x 64 tile of C; blockIdx.x counts columns, blockIdx.y rows.

constexpr int TILE_M = 64, TILE_N = 64, TILE_K = 8;
constexpr int THREAD_M = 8;
constexpr int THREADS = TILE_M * TILE_N / THREAD_M;
static_assert(TILE_M * TILE_K == THREADS && TILE_K * TILE_N == THREADS, "a thread copies one value of each tile");

extern "C" __global__ void __launch_bounds__(THREADS)
    register_1d(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[TILE_M][TILE_K];
    __shared__ float b_tile[TILE_K][TILE_N];

    const int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    // Within the tiles: the values that this thread copies, and the first element that it computes.
    const int a_y = threadIdx.x / TILE_K, a_x = threadIdx.x % TILE_K;
    const int b_y = threadIdx.x / TILE_N, b_x = threadIdx.x % TILE_N;
    const int y = threadIdx.x / TILE_N * THREAD_M, x = threadIdx.x % TILE_N;

    float sums[THREAD_M] = {};
    for (int k0 = 0; k0 < k; k0 += TILE_K) {
        a_tile[a_y][a_x] = row0 + a_y < m && k0 + a_x < k ? a[size_t(row0 + a_y) * k + k0 + a_x] : 0.0f;
        b_tile[b_y][b_x] = k0 + b_y < k && col0 + b_x < n ? b[size_t(k0 + b_y) * n + col0 + b_x] : 0.0f;
        __syncthreads();  // The tiles are complete before anyone reads them.

        for (int step = 0; step < TILE_K; step++) {
            const float b_value = b_tile[step][x];
            for (int i = 0; i < THREAD_M; i++) sums[i] += a_tile[y + i][step] * b_value;
        }
        __syncthreads();  // Everyone has read the tiles before anyone overwrites them.
    }

    for (int i = 0; i < THREAD_M; i++) {
        const int row = row0 + y + i, col = col0 + x;
        if (row < m && col < n) c[size_t(row) * n + col] = sums[i];
    }
}
