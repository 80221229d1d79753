// New: every load and store moves four floats. For that to work on A's tile too, it is stored transposed, so that the
// 8 values that a thread needs at one step lie side by side.
//
// Launch: blocks of 128 threads, one for each 64 x 128 tile of C; blockIdx.x counts columns, blockIdx.y rows.

#include "four_floats.cuh"

constexpr int TILE_M = 64, TILE_N = 128, TILE_K = 16;
constexpr int THREAD_M = 8, THREAD_N = 8;
constexpr int THREADS = TILE_M * TILE_N / (THREAD_M * THREAD_N);

extern "C" __global__ void __launch_bounds__(THREADS, 3)
    vectorized(const float* a, const float* b, float* c, int m, int n, int k) {
    // Four spare floats in each row spread the transposing writes over more banks.
    __shared__ __align__(16) float a_tile[TILE_K][TILE_M + 4];
    __shared__ __align__(16) float b_tile[TILE_K][TILE_N];

    const int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    const int y = threadIdx.x / (TILE_N / THREAD_N) * THREAD_M;
    const int x = threadIdx.x % (TILE_N / THREAD_N) * THREAD_N;

    float sums[THREAD_M][THREAD_N] = {};
    for (int k0 = 0; k0 < k; k0 += TILE_K) {
        const TileCopy<THREADS, TILE_M, TILE_K> from_a(a, m, k, row0, k0);
        const TileCopy<THREADS, TILE_K, TILE_N> from_b(b, k, n, k0, col0);
        from_a.store_transposed(a_tile);
        from_b.store(b_tile);
        __syncthreads();  // The tiles are complete before anyone reads them.

#pragma unroll
        for (int step = 0; step < TILE_K; step++) {
            float a_values[THREAD_M], b_values[THREAD_N];
            for (int i = 0; i < THREAD_M; i += 4) read4(&a_values[i], &a_tile[step][y + i]);
            for (int j = 0; j < THREAD_N; j += 4) read4(&b_values[j], &b_tile[step][x + j]);
            for (int i = 0; i < THREAD_M; i++) {
                for (int j = 0; j < THREAD_N; j++) sums[i][j] += a_values[i] * b_values[j];
            }
        }
        __syncthreads();  // Everyone has read the tiles before anyone overwrites them.
    }

#pragma unroll
    for (int i = 0; i < THREAD_M; i++) {
        for (int j = 0; j < THREAD_N; j += 4) store4(c, m, n, row0 + y + i, col0 + x + j, &sums[i][j]);
    }
}
