// A few rows times a large matrix, as in decoding. Each element of B is used only TILE_M times, so all that matters is
// to read B once at the speed of memory. It goes straight to registers, and A comes from the L1 cache.
//
// A thread takes a patch of B, DEPTH along k and COLS wide, in four loads of 16 bytes. Neighbouring threads take
// neighbouring patches in memory, and those that share columns add their sums at the end.
//
// Launch: a block of 256 threads for each job.

#include "epilogue.cuh"
#include "warp.cuh"

constexpr int THREADS = 256, WIDTH = 16 / sizeof(In);
constexpr int DEPTH = B_DOWN ? 4 : WIDTH, COLS = B_DOWN ? WIDTH : 4;
constexpr int ACROSS = TILE_N / COLS, ALONG_K = THREADS / ACROSS, TILE_K = ALONG_K * DEPTH;
// The lanes of a warp that share columns lie this far apart, and this many warps share them.
constexpr int LANES_APART = B_DOWN ? ACROSS : 1, WARPS_ALONG_K = B_DOWN ? THREADS / WARP_SIZE : ALONG_K / WARP_SIZE;
// Where B has to be read singly, a thread's elements lie apart, so that each load of a warp is coalesced.
constexpr int COLS_APART = B_DOWN && !B_PACKED ? ACROSS : 1, KS_APART = !B_DOWN && !B_PACKED ? ALONG_K : 1;
constexpr bool IS_A_PACKED = A_PACKED && KS_APART == 1;

// N elements that lie `stride` apart, of which only the first `inside` exist. Each has a register of its own, because
// packing them would wait for these loads before the next could start.
template <int N, bool PACKED>
struct Run {
    In elements[N];

    __device__ __forceinline__ void load(const In* from, size_t stride, int inside) {
        for (int i = 0; i < N; i++) elements[i] = i < inside ? from[i * stride] : 0;
    }
    __device__ float operator[](int i) const { return Format<IN>::widen(elements[i]); }
};

// Neighbours, of which all exist or none.
template <int N>
struct Run<N, true> {
    Neighbours<IN, N> pack{};

    __device__ __forceinline__ void load(const In* from, size_t, int inside) {
        if (inside > 0) pack = *reinterpret_cast<const Neighbours<IN, N>*>(from);
    }
    __device__ float operator[](int i) const { return pack[i]; }
};

__device__ __forceinline__ void compute(const Piece& piece, const Factors& in, const Schedule& schedule,
                                        const Epilogue& epilogue) {
    __shared__ float of_warp[WARPS_ALONG_K][TILE_M][TILE_N];
    const int x = (B_DOWN ? threadIdx.x % ACROSS : threadIdx.x / ALONG_K) * (COLS_APART > 1 ? 1 : COLS);
    const int first_k = (B_DOWN ? threadIdx.x / ACROSS : threadIdx.x % ALONG_K) * (KS_APART > 1 ? 1 : DEPTH);
    const int col = piece.col0 + x, end = min((piece.first_step + piece.steps) * TILE_K, in.k);
    const In *a = in.a.at(piece.matrix, piece.row0, 0), *b = in.b.at(piece.matrix, col, 0);
    const size_t a_stride = A_DOWN ? in.a.col : 1;
    const int cols_inside = (in.n - col + COLS_APART - 1) / COLS_APART;
    float sums[TILE_M][COLS] = {};

    constexpr int AT_ONCE = TILE_M <= 2 && (B_PACKED || IN == 0) ? 2 : 1;
#pragma unroll 1
    for (int k0 = piece.first_step * TILE_K + first_k; k0 < end; k0 += AT_ONCE * TILE_K) {
        Run<WIDTH, B_PACKED> patches[AT_ONCE][4];
        Run<DEPTH, IS_A_PACKED> rows[AT_ONCE][TILE_M];
#pragma unroll
        for (int turn = 0, k = k0; turn < AT_ONCE; turn++, k += TILE_K) {
            const int ks_inside = (end - k + KS_APART - 1) / KS_APART;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                if (B_DOWN) patches[turn][i].load(b + (k + i) * in.b.col, COLS_APART, k + i < end ? cols_inside : 0);
                if (!B_DOWN) patches[turn][i].load(b + i * in.b.row + k, KS_APART, col + i < in.n ? ks_inside : 0);
            }
#pragma unroll
            for (int y = 0; y < TILE_M; y++) {
                const In* from = a + y * in.a.row + k * a_stride;
                rows[turn][y].load(from, KS_APART * a_stride, piece.row0 + y < in.m ? ks_inside : 0);
            }
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE * DEPTH; i++) {
            const int turn = i / DEPTH, k = i % DEPTH;
#pragma unroll
            for (int j = 0; j < COLS; j++) {
                const float factor = B_DOWN ? patches[turn][k % 4][j] : patches[turn][j % 4][k];
                for (int y = 0; y < TILE_M; y++) sums[y][j] += rows[turn][y][k] * factor;
            }
        }
    }

#pragma unroll
    for (int i = 0; i < TILE_M * COLS; i++) {
        float sum = sums[i / COLS][i % COLS];
        for (int apart = WARP_SIZE / 2; apart >= LANES_APART; apart /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, apart);
        const int warp = threadIdx.x / WARP_SIZE % WARPS_ALONG_K;
        if (threadIdx.x % WARP_SIZE < LANES_APART) of_warp[warp][i / COLS][x + i % COLS * COLS_APART] = sum;
    }
    __syncthreads();  // Every warp has written its sums.
    static_assert(TILE_M * TILE_N <= 4 * THREADS, "a thread finishes four elements at most");
    if (const int y = 4 * threadIdx.x / TILE_N, left = 4 * threadIdx.x % TILE_N; y < TILE_M) {
        float totals[4] = {};
        for (int i = 0; i < 4 * WARPS_ALONG_K; i++) totals[i % 4] += of_warp[i / 4][y][left + i % 4];
        epilogue.finish<4>(schedule, piece, totals, [&](int) { return int2{left, y}; });
    }
    __syncthreads();  // They have been read, so the next piece may overwrite them.
}

extern "C" __global__ void __launch_bounds__(THREADS) few_rows(Factors in, Schedule schedule, Epilogue epilogue) {
    allow_next_kernel();
    schedule.for_each_piece(blockIdx.x, [&](const Piece& piece) { compute(piece, in, schedule, epilogue); });
}
