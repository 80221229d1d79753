// New: nothing waits for memory. While the block multiplies one pair of tiles, asynchronous copies fill the next ones,
// and while a thread multiplies one step's values, it reads the next step's into a second set of registers. With a
// ring of three stages in shared memory:
//
//     tiles along k     0    1    2    3    4
//     stage             0    1    2    0    1
//                      done done  ^    ^    ^ copy just started, into the stage last used
//                                 |    copy in flight
//                                 being multiplied
//
// Launch: blocks of 256 threads, one for each 128 x 256 tile of C; blockIdx.x counts columns, blockIdx.y rows.
// Where those tiles would leave multiprocessors idle, the lesson's src/plan.rs turns to the two smaller shapes at the
// end.

#include "async_copy.cuh"
#include "four_floats.cuh"

// What matmul_variants changes: how much of k a tile needs, and what becomes of a sum. The plain product changes
// neither.
struct Plain {
    __device__ int depth(int k) const { return k; }
    __device__ float finish(float sum, int) const { return sum; }
};

// The speed hangs on which registers the compiler picks, so measure after any change, however harmless it looks.
template <int TILE_M, int TILE_N, int TILE_K, int THREAD_M, int THREAD_N, int STAGES, int B_PADDING = 0>
struct Pipeline {
    static constexpr int LANES_M = 4, LANES_N = 8;
    static constexpr int WARP_M = LANES_M * THREAD_M, WARP_N = LANES_N * THREAD_N;
    static constexpr int THREADS = TILE_M * TILE_N / (THREAD_M * THREAD_N);

    // Shared memory is a ring of these. A's tile is transposed and padded, as before.
    static constexpr int A_PITCH = TILE_M + 4, B_PITCH = TILE_N + B_PADDING;
    struct alignas(16) Stage {
        float a[TILE_K][A_PITCH];
        float b[TILE_K][B_PITCH];
    };

    // A thread works out its addresses in the first stage once, and names any other stage by its offset in bytes. That
    // costs the loop less than indexing the ring would.
    static constexpr int NEXT_STAGE = sizeof(Stage), LAST_STAGE = (STAGES - 1) * NEXT_STAGE;
    static __device__ float* in_stage(int stage, float& in_first_stage) {
        return reinterpret_cast<float*>(reinterpret_cast<char*>(&in_first_stage) + stage);
    }

    // One thread's share of the copying. B goes B_FLOATS at a time; A has to go singly, to be transposed.
    template <int B_FLOATS>
    struct Copier {
        static constexpr int A_ROWS = THREADS / 8, B_COLS = THREADS / TILE_K * B_FLOATS;  // In one pass.
        const int a_y = threadIdx.x / 8, a_x = threadIdx.x % 8;
        const int b_y = threadIdx.x / (THREADS / TILE_K), b_x = threadIdx.x % (THREADS / TILE_K) * B_FLOATS;
        const float *from_a[TILE_M / A_ROWS], *from_b;
        int n, k, cols_left, k0 = 0;

        __device__ Copier(const float* a, const float* b, int m, int n, int k, int row0, int col0)
            : n(n), k(k), cols_left(n - col0 - b_x) {
            // Rows past the edge repeat the last one. That needs no test in the loop, and their sums are never stored.
            for (int i = 0; i < TILE_M / A_ROWS; i++) {
                from_a[i] = a + size_t(min(row0 + a_y + i * A_ROWS, m - 1)) * k + a_x;
            }
            from_b = b + size_t(b_y) * n + col0 + b_x;
        }

        // Starts to copy the next pair of tiles, with zeros past the end of k.
        __device__ void start(Stage* ring, int stage) {
#pragma unroll
            for (int i = 0; i < TILE_M / A_ROWS; i++) {
                for (int x = 0; x < TILE_K; x += 8) {
                    copy_async<4>(in_stage(stage, ring->a[a_x][a_y]) + x * A_PITCH + i * A_ROWS, from_a[i] + k0 + x,
                                  k0 + x < k - a_x);
                }
            }
#pragma unroll
            for (int x = 0; x < TILE_N; x += B_COLS) {
                copy_async<4 * B_FLOATS>(in_stage(stage, ring->b[b_y][b_x]) + x, from_b + x,
                                         k0 < k - b_y && x < cols_left);
            }
            commit_copies();
            from_b += size_t(TILE_K) * n;
            k0 += TILE_K;
        }
    };

    // Where a thread's sums lie in the tile: in squares of 4 x 4, of which the first is at (y, x).
    struct Place {
        const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        const int y = warp / (TILE_N / WARP_N) * WARP_M + (lane / 16 * 2 + lane % 2) * 4;
        const int x = warp % (TILE_N / WARP_N) * WARP_N + lane / 2 % LANES_N * 4;

        __device__ int row(int i) const { return y + i / 4 * 4 * LANES_M + i % 4; }
        __device__ int col(int j) const { return x + j / 4 * 4 * LANES_N + j % 4; }
    };

    // Adds the products of the tiles that `copier` brings, to this depth along k.
    template <class AnyCopier>
    static __device__ __forceinline__ void add_tiles(float (&sums)[THREAD_M][THREAD_N], Stage* ring, AnyCopier& copier,
                                                     const Place& place, int depth) {
        float a_values[2][THREAD_M], b_values[2][THREAD_N];
        auto read_values = [&](int stage, int step) {
            const float* a_row = in_stage(stage, ring->a[0][place.y]) + step * A_PITCH;
            const float* b_row = in_stage(stage, ring->b[0][place.x]) + step * B_PITCH;
            for (int i = 0; i < THREAD_M; i += 4) read4(&a_values[step % 2][i], a_row + i * LANES_M);
            for (int j = 0; j < THREAD_N; j += 4) read4(&b_values[step % 2][j], b_row + j * LANES_N);
        };

#pragma unroll
        for (int stage = 0; stage < LAST_STAGE; stage += NEXT_STAGE) copier.start(ring, stage);
        wait_for_copies<STAGES - 2>();
        __syncthreads();  // Everyone's share of the first tiles has landed.
        read_values(0, 0);

        int reading = 0, spare = LAST_STAGE;
#pragma unroll 1
        for (int k0 = 0; k0 < depth; k0 += TILE_K) {
#pragma unroll
            for (int step = 0; step < TILE_K; step++) {
                if (step == TILE_K - 1) {
                    wait_for_copies<STAGES - 2>();
                    // One barrier does both jobs: everyone's share of the next tiles has landed, and everyone has read
                    // the last values of these, so their stage can be filled again.
                    __syncthreads();
                    spare = reading;
                    reading = reading == LAST_STAGE ? 0 : reading + NEXT_STAGE;
                }
                // The last step reads ahead from the next stage.
                read_values(reading, (step + 1) % TILE_K);
                if (step == 0) copier.start(ring, spare);
                add_products(sums, a_values[step % 2], b_values[step % 2]);
            }
        }
        wait_for_copies();  // The copies past the end of k bring only zeros, but must not outlive the block.
    }

    // Computes the tile of C whose corner is (row0, col0).
    template <int B_FLOATS, class Variant>
    static __device__ __forceinline__ void multiply(Stage* ring, const float* a, const float* b, float* c, int m, int n,
                                                    int k, int row0, int col0, Variant variant) {
        const Place place;
        Copier<B_FLOATS> copier(a, b, m, n, k, row0, col0);
        float sums[THREAD_M][THREAD_N] = {};
        add_tiles(sums, ring, copier, place, variant.depth(k));

        // A store of four floats would tie four sums to neighbouring registers. Storing them singly leaves the compiler
        // free to place them where the loop above runs fastest.
#pragma unroll
        for (int i = 0; i < THREAD_M; i++) {
            const int row = row0 + place.row(i);
#pragma unroll
            for (int j = 0; j < THREAD_N; j++) {
                const int col = col0 + place.col(j);
                if (row < m && col < n) c[size_t(row) * n + col] = variant.finish(sums[i][j], col);
            }
        }
    }

    // Goes down one column and up the next, so that each multiply-add shares a factor with the one before, which the
    // core can keep at hand without reading its register again.
    static __device__ __forceinline__ void add_products(float (&sums)[THREAD_M][THREAD_N], const float* a_values,
                                                        const float* b_values) {
#pragma unroll
        for (int j = 0; j < THREAD_N; j++) {
#pragma unroll
            for (int down = 0; down < THREAD_M; down++) {
                const int i = j % 2 ? THREAD_M - 1 - down : down;
                sums[i][j] += a_values[i] * b_values[j];
            }
        }
    }

    // The choice is made once, outside the loop, at the price of compiling the loop twice.
    template <class Variant>
    static __device__ __forceinline__ void run_tile(const float* a, const float* b, float* c, int m, int n, int k,
                                                    int row0, int col0, Variant variant) {
        __shared__ Stage ring[STAGES];
        if (rows_are_aligned(b, n)) {
            multiply<4>(ring, a, b, c, m, n, k, row0, col0, variant);
        } else {
            multiply<1>(ring, a, b, c, m, n, k, row0, col0, variant);
        }
    }

    static __device__ __forceinline__ void run(const float* a, const float* b, float* c, int m, int n, int k,
                                               int first_col) {
        run_tile(a, b, c, m, n, k, blockIdx.y * TILE_M, first_col + blockIdx.x * TILE_N, Plain{});
    }
};

using Large = Pipeline<128, 256, 8, 8, 16, 3>;
using Medium = Pipeline<64, 128, 16, 8, 8, 3>;
using Small = Pipeline<32, 32, 16, 4, 4, 4>;

#ifndef PIPELINE_ONLY  // Set by files that include this one for its loop.

extern "C" __global__ void __launch_bounds__(Large::THREADS, 1)
    pipelined(const float* a, const float* b, float* c, int m, int n, int k) {
    Large::run(a, b, c, m, n, k, 0);
}

extern "C" __global__ void __launch_bounds__(Medium::THREADS, 1)
    pipelined_medium(const float* a, const float* b, float* c, int m, int n, int k) {
    Medium::run(a, b, c, m, n, k, 0);
}

// This one also computes thin strips at the edges of C, so it can start at any column that is a multiple of 4.
extern "C" __global__ void __launch_bounds__(Small::THREADS, 1)
    pipelined_small(const float* a, const float* b, float* c, int m, int n, int k, int first_col) {
    Small::run(a, b, c, m, n, k, first_col);
}

#endif
