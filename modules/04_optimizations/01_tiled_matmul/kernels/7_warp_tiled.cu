// New: the work is laid out by warp. A warp owns a compact 32 x 64 part of the tile, and its lanes stand in a 4 x 8
// grid of 4 x 4 patches, which repeats until the part is covered:
//
//     lane  0  2  4 ... 14 |  0  2  4 ... 14        One read of B now covers 32 neighbouring floats, one in each bank
//           1  3  5 ... 15 |  1  3  5 ... 15        of shared memory. In the last rung it covered 128 with gaps, and
//          16 18 20 ... 30 | 16 18 20 ... 30        lanes queued for the same banks.
//          17 19 21 ... 31 | 17 19 21 ... 31
//          ----------------+----------------        Lanes that read the same address are close neighbours, which lets
//          and the same four rows once more         the hardware serve them together.
//
// Launch: blocks of 128 threads, one for each 64 x 128 tile of C; blockIdx.x counts columns, blockIdx.y rows.

#include "four_floats.cuh"

constexpr int TILE_M = 64, TILE_N = 128, TILE_K = 16;
constexpr int THREAD_M = 8, THREAD_N = 8;
constexpr int LANES_M = 4, LANES_N = 8;
constexpr int WARP_M = LANES_M * THREAD_M, WARP_N = LANES_N * THREAD_N;
constexpr int THREADS = TILE_M * TILE_N / (THREAD_M * THREAD_N);

extern "C" __global__ void __launch_bounds__(THREADS, 3)
    warp_tiled(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ __align__(16) float a_tile[TILE_K][TILE_M + 4];
    __shared__ __align__(16) float b_tile[TILE_K][TILE_N];

    const int row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    // The corner of this thread's first patch within the tile.
    const int y = warp / (TILE_N / WARP_N) * WARP_M + (lane / 16 * 2 + lane % 2) * 4;
    const int x = warp % (TILE_N / WARP_N) * WARP_N + lane / 2 % LANES_N * 4;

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
            for (int i = 0; i < THREAD_M; i += 4) read4(&a_values[i], &a_tile[step][y + i * LANES_M]);
            for (int j = 0; j < THREAD_N; j += 4) read4(&b_values[j], &b_tile[step][x + j * LANES_N]);
            for (int i = 0; i < THREAD_M; i++) {
                for (int j = 0; j < THREAD_N; j++) sums[i][j] += a_values[i] * b_values[j];
            }
        }
        __syncthreads();  // Everyone has read the tiles before anyone overwrites them.
    }

#pragma unroll
    for (int i = 0; i < THREAD_M; i++) {
        const int row = row0 + y + i / 4 * 4 * LANES_M + i % 4;
        for (int j = 0; j < THREAD_N; j += 4) store4(c, m, n, row, col0 + x + j * LANES_N, &sums[i][j]);
    }
}
