// 16-bit products by mma.sync, for compute capability 8.0 and later: the scheme of mma_loop.cuh, with any layouts and
// tiles. A side is copied as many elements AT_ONCE as its alignment allows. cp.async cannot move a single one, so those
// go through registers, which suits small products only.
//
// Launch: a block of 128 threads for each job, with SLOTS * sizeof(Stage) of dynamic shared memory.

#define BF16 (IN == 2)
#include "epilogue.cuh"
#include "mma_loop.cuh"

constexpr int THREADS = 128, TILE_K = TILE_BYTES / sizeof(In);
constexpr int WARP_M = TILE_M / 2, WARP_N = TILE_N / 2, DOWN = WARP_M / 16, ACROSS = WARP_N / 8;

// A tile of A or B, as LINES that are each WIDTH elements of global memory, cut into swizzled panels of 128 bytes.
template <int ROWS, bool K_DOWN>
struct Side {
    static constexpr int LINES = K_DOWN ? TILE_K : ROWS, WIDTH = K_DOWN ? ROWS : TILE_K;
    char bytes[(WIDTH + TILE_K - 1) / TILE_K * LINES * TILE_BYTES];

    __device__ char* at(int line, int x) {
        return bytes + x / TILE_K * LINES * TILE_BYTES + swizzled(line, x % TILE_K * sizeof(In));
    }

    // Reads four 8 x 8 blocks. Each eight lanes give the corner of one.
    __device__ __forceinline__ void read(unsigned (&registers)[4], int row, int k) {
        const int lane = threadIdx.x % 8;
        if constexpr (K_DOWN) {
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(registers[0]), "=r"(registers[1]), "=r"(registers[2]), "=r"(registers[3])
                         : "r"(unsigned(__cvta_generic_to_shared(at(k + lane, row))))
                         : "memory");
        } else {
            load_matrices(registers, at(row + lane, k));
        }
    }
};

// One thread's share of bringing a side's tiles, with zeros for what lies outside the matrix.
template <int ROWS, bool K_DOWN, int AT_ONCE>
struct Copier {
    using Tile = Side<ROWS, K_DOWN>;
    static constexpr int BYTES = AT_ONCE * sizeof(In), LINES_AT_ONCE = THREADS * AT_ONCE / Tile::WIDTH;
    static constexpr int PASSES = Tile::LINES / LINES_AT_ONCE;
    const int line = threadIdx.x * AT_ONCE / Tile::WIDTH, x = threadIdx.x * AT_ONCE % Tile::WIDTH;
    const In* from;
    size_t pitch;
    int lines_left, width_left;
    In held[AT_ONCE > 1 ? 1 : PASSES];

    __device__ Copier(const Matrices<IN>& side, int matrix, int rows, int row0, int k, int k0)
        : pitch(K_DOWN ? side.col : side.row),
          lines_left((K_DOWN ? k - k0 : rows - row0) - line),
          width_left((K_DOWN ? rows - row0 : k - k0) - x) {
        from = side.at(matrix, row0, k0) + line * pitch + x;
    }

    __device__ __forceinline__ void start(Tile& tile) {
        const In* next = from;  // Stepped, since an offset for each pass would take up registers.
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++, next += LINES_AT_ONCE * pitch) {
            const int down = pass * LINES_AT_ONCE, inside = down < lines_left ? min(max(width_left, 0), AT_ONCE) : 0;
            // cp.async reads only so many bytes, and fills the rest with zeros. Only its widest can bypass the L1
            // cache.
            const unsigned to = __cvta_generic_to_shared(tile.at(line + down, x)), read = inside * sizeof(In);
            if constexpr (BYTES == 16) {
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(to), "l"(next), "r"(read));
            } else if constexpr (AT_ONCE > 1) {
                asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;"
                             :
                             : "r"(to), "l"(next), "r"(read), "n"(BYTES));
            } else {
                held[pass] = inside ? *next : 0;
            }
        }
        from += K_DOWN ? TILE_K * pitch : TILE_K;
        (K_DOWN ? lines_left : width_left) -= TILE_K;
    }

    __device__ __forceinline__ void land(Tile& tile) {
        if constexpr (AT_ONCE == 1) {
#pragma unroll
            for (int i = 0; i < PASSES; i++) *reinterpret_cast<In*>(tile.at(line + i * LINES_AT_ONCE, x)) = held[i];
        }
    }
};

struct Stage {
    Side<TILE_M, A_DOWN> a;
    Side<TILE_N, B_DOWN> b;
};

// Adds the product of the stage's rows from y of A, and from x of B.
__device__ __forceinline__ void add_product(float (&sums)[DOWN][ACROSS][4], Stage& stage, int y, int x) {
    const int odd = threadIdx.x / 8 % 2 * 8, late = threadIdx.x / 16 % 2 * 8;
#pragma unroll
    for (int k = 0; k < TILE_K; k += 16) {
        unsigned a[DOWN][4], b[ACROSS / 2][4];
        for (int i = 0; i < DOWN; i++) stage.a.read(a[i], y + i * 16 + odd, k + late);
        for (int j = 0; j < ACROSS / 2; j++) stage.b.read(b[j], x + j * 16 + late, k + odd);
#pragma unroll
        for (int i = 0; i < DOWN; i++) {
            for (int j = 0; j < ACROSS; j++) mma(Half{}, sums[i][j], a[i], &b[j / 2][j % 2 * 2]);
        }
    }
}

__device__ __forceinline__ void compute(const Piece& piece, const Factors& in, const Schedule& schedule,
                                        const Epilogue& epilogue) {
    extern __shared__ __align__(128) char memory[];
    Stage* ring = reinterpret_cast<Stage*>(memory);
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, y = warp / 2 * WARP_M, x = warp % 2 * WARP_N;
    const int k0 = piece.first_step * TILE_K;
    Copier<TILE_M, A_DOWN, A_AT_ONCE> a(in.a, piece.matrix, in.m, piece.row0, in.k, k0);
    Copier<TILE_N, B_DOWN, B_AT_ONCE> b(in.b, piece.matrix, in.n, piece.col0, in.k, k0);
    float sums[DOWN][ACROSS][4] = {};

    // The first turns only fill the ring.
#pragma unroll 1
    for (int step = 1 - SLOTS; step < piece.steps; step++) {
        if (step >= 0) {
            wait_for_copies<SLOTS - 2>();
            __syncthreads();  // This tile has landed, and everyone has read the last, whose stage is filled next.
        }
        const int ahead = step + SLOTS - 1;
        Stage& next = ring[ahead % SLOTS];
        if (ahead < piece.steps) a.start(next.a), b.start(next.b);
        commit_copies();
        if (step >= 0) add_product(sums, ring[step % SLOTS], y, x);
        if (ahead < piece.steps) a.land(next.a), b.land(next.b);
    }

    if (C_PACKED || piece.parking) {
        // Neighbouring threads trade pairs, so that each has four columns and a store fills whole sectors.
        const bool is_odd = lane % 2;
        float runs[DOWN * ACROSS][4];
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS * 2; i++) {
            const int run = i / 2, at = i % 2, in_block = run % 2 * 2 + at;
            const float *blocks = &sums[run / ACROSS][run % ACROSS / 2 * 2][in_block], left = blocks[0],
                        right = blocks[4];
            const float traded = __shfl_xor_sync(0xffffffff, is_odd ? left : right, 1);
            runs[run][at] = is_odd ? traded : left, runs[run][2 + at] = is_odd ? right : traded;
        }
        epilogue.finish<4>(schedule, piece, runs, [&](int i) {
            const int run = i / 4;
            return int2{x + run % ACROSS / 2 * 16 + is_odd * 8 + lane % 4 / 2 * 4,
                        y + run / ACROSS * 16 + run % 2 * 8 + lane / 4};
        });
    } else {
        __syncthreads();  // Everyone has read the ring, so its memory is free.
#pragma unroll
        for (int i = 0; i < DOWN; i++) {
            epilogue.finish_fragments(piece, reinterpret_cast<float (&)[ACROSS * 4]>(sums[i]), y + i * 16, x,
                                      reinterpret_cast<RowStage*>(memory)[warp]);
        }
    }
    __syncthreads();  // Everyone has read the ring, so the next piece may fill it.
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    mma_tiles(Factors in, Schedule schedule, Epilogue epilogue) {
    allow_next_kernel();
    schedule.for_each_piece(blockIdx.x, [&](const Piece& piece) { compute(piece, in, schedule, epilogue); });
}
