// New: a thread computes a square of 8 x 8 elements. At each step it reads 8 values of A and 8 of B into registers and
// multiplies every pair: 64 multiply-adds for 16 reads of shared memory.
//
// Launch: blocks of 128 threads, one for each 64 x 128 tile of C; blockIdx.x counts columns, blockIdx.y rows.

constexpr int TILE_M = 64, TILE_N = 128, TILE_K = 16;
constexpr int THREAD_M = 8, THREAD_N = 8;
constexpr int THREADS = TILE_M * TILE_N / (THREAD_M * THREAD_N);

// Copies the part of a rows x cols matrix that starts at (row0, col0), with zeros for whatever lies outside it.
template <int HEIGHT, int WIDTH>
__device__ void copy_tile(float (&tile)[HEIGHT][WIDTH], const float* matrix, int rows, int cols, int row0, int col0) {
#pragma unroll
    for (int pass = 0; pass < HEIGHT; pass += THREADS / WIDTH) {
        const int y = pass + threadIdx.x / WIDTH, x = threadIdx.x % WIDTH;
        tile[y][x] = row0 + y < rows && col0 + x < cols ? matrix[size_t(row0 + y) * cols + col0 + x] : 0.0f;
    }
}

// The 3 holds the compiler to so few registers that three blocks fit on a multiprocessor: some compute while others
// copy.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
    register_2d(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[TILE_M][TILE_K];
    __shared__ float b_tile[TILE_K][TILE_N];

    const int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    // The corner of this thread's square within the tile.
    const int y = threadIdx.x / (TILE_N / THREAD_N) * THREAD_M;
    const int x = threadIdx.x % (TILE_N / THREAD_N) * THREAD_N;

    // An array stays in registers only if every index is known when compiling, so all loops over one must unroll.
    float sums[THREAD_M][THREAD_N] = {};
    for (int k0 = 0; k0 < k; k0 += TILE_K) {
        copy_tile(a_tile, a, m, k, row0, k0);
        copy_tile(b_tile, b, k, n, k0, col0);
        __syncthreads();  // The tiles are complete before anyone reads them.

#pragma unroll
        for (int step = 0; step < TILE_K; step++) {
            float a_values[THREAD_M], b_values[THREAD_N];
            for (int i = 0; i < THREAD_M; i++) a_values[i] = a_tile[y + i][step];
            for (int j = 0; j < THREAD_N; j++) b_values[j] = b_tile[step][x + j];
            for (int i = 0; i < THREAD_M; i++) {
                for (int j = 0; j < THREAD_N; j++) sums[i][j] += a_values[i] * b_values[j];
            }
        }
        __syncthreads();  // Everyone has read the tiles before anyone overwrites them.
    }

#pragma unroll
    for (int i = 0; i < THREAD_M; i++) {
        for (int j = 0; j < THREAD_N; j++) {
            const int row = row0 + y + i, col = col0 + x + j;
            if (row < m && col < n) c[size_t(row) * n + col] = sums[i][j];
        }
    }
}
