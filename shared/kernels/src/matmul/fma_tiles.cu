// FP32 products on the CUDA cores: the main loop of the lesson tiled_matmul, with any layouts and tiles.
//
// Launch: a block of Loop::THREADS for each job.

#define PIPELINE_ONLY
#include "8_pipelined.cu"
#include "epilogue.cuh"

// Padding keeps the copies that transpose a tile free of bank conflicts.
using Loop = Pipeline<TILE_ROWS, TILE_COLS, DEPTH, THREAD_ROWS, THREAD_COLS, SLOTS, B_DOWN ? 0 : 4>;

// One thread's share of bringing a side's tiles, with zeros past the end of k. Shared memory has k running down them.
template <int ROWS, bool DOWN, bool PACKED>
struct SideCopier;

// So a side that runs along k goes float by float, to be transposed.
template <int ROWS, bool PACKED>
struct SideCopier<ROWS, false, PACKED> {
    static constexpr int AT_ONCE = Loop::THREADS / 8;
    const int row = threadIdx.x / 8, k = threadIdx.x % 8;
    const float* from[ROWS / AT_ONCE];

    __device__ SideCopier(const Matrices<0>& side, int matrix, int rows, int row0, int k0) {
        // Rows past the edge repeat the last one. That needs no test in the loop, and their sums are never stored.
        for (int i = 0; i < ROWS / AT_ONCE; i++) {
            from[i] = side.in_row(matrix, min(row0 + row + i * AT_ONCE, rows - 1), k0 + k);
        }
    }

    template <int PITCH>
    __device__ __forceinline__ void start(float (&tile)[DEPTH][PITCH], int stage, int done, int depth) {
#pragma unroll
        for (int i = 0; i < ROWS / AT_ONCE; i++) {
            for (int x = 0; x < DEPTH; x += 8) {
                copy_async<4>(Loop::in_stage(stage, tile[k][row]) + x * PITCH + i * AT_ONCE, from[i] + done + x,
                              done + x < depth - k);
            }
        }
    }
};

template <int ROWS, bool PACKED>
struct SideCopier<ROWS, true, PACKED> {
    static constexpr int FLOATS = PACKED ? 4 : 1, IN_LINE = Loop::THREADS / DEPTH, AT_ONCE = IN_LINE * FLOATS;
    const int k = threadIdx.x / IN_LINE, row = threadIdx.x % IN_LINE * FLOATS;
    const float* from;
    size_t pitch;
    int rows_left;

    __device__ SideCopier(const Matrices<0>& side, int matrix, int rows, int row0, int k0)
        : from(side.at(matrix, 0, k0 + k) + row0 + row), pitch(side.col), rows_left(rows - row0 - row) {}

    template <int PITCH>
    __device__ __forceinline__ void start(float (&tile)[DEPTH][PITCH], int stage, int done, int depth) {
#pragma unroll
        for (int x = 0; x < ROWS; x += AT_ONCE) {
            if (ROWS % AT_ONCE != 0 && x + row >= ROWS) continue;
            copy_async<4 * FLOATS>(Loop::in_stage(stage, tile[k][row]) + x, from + x,
                                   done < depth - k && x < rows_left);
        }
        from += DEPTH * pitch;
    }
};

struct Copier {
    SideCopier<TILE_ROWS, A_DOWN, A_PACKED> a;
    SideCopier<TILE_COLS, B_DOWN, B_PACKED> b;
    int depth, done = 0;

    __device__ __forceinline__ void start(Loop::Stage* ring, int stage) {
        a.start(ring->a, stage, done, depth);
        b.start(ring->b, stage, done, depth);
        commit_copies();
        done += DEPTH;
    }
};

// Finishes by rows. One square of 4 x 4 from each of a warp's threads fills the stage.
__device__ __forceinline__ void finish_squares(const float (&sums)[THREAD_ROWS][THREAD_COLS], const Loop::Place& place,
                                               const Piece& piece, const Schedule& schedule, Epilogue epilogue,
                                               RowStage& stage) {
    // Scaling on the way in leaves the compiler free to place the sums where the main loop runs fastest.
    const float scale = epilogue.scale;
    epilogue.scale = 1;
    const int y = place.y % 16, x = place.x % 32;
#pragma unroll
    for (int square = 0; square < THREAD_ROWS * THREAD_COLS / 16; square++) {
        const int i0 = square / (THREAD_COLS / 4) * 4, j0 = square % (THREAD_COLS / 4) * 4;
        for (int i = 0; i < 4; i++) {
            const float* four = &sums[i0 + i][j0];
            reinterpret_cast<float4&>(stage.at(y + i, x)) = {scale * four[0], scale * four[1], scale * four[2],
                                                             scale * four[3]};
        }
        epilogue.finish_by_rows(piece, stage, place.row(i0) - y, place.col(j0) - x, 32);
    }
}

__device__ __forceinline__ void compute(const Piece& piece, const Factors& in, const Schedule& schedule,
                                        const Epilogue& epilogue) {
    __shared__ Loop::Stage ring[SLOTS];
    const Loop::Place place;
    const int k0 = piece.first_step * DEPTH, depth = min(piece.steps * DEPTH, in.k - k0);
    Copier copier{{in.a, piece.matrix, in.m, piece.row0, k0}, {in.b, piece.matrix, in.n, piece.col0, k0}, depth};
    float sums[THREAD_ROWS][THREAD_COLS] = {};
    Loop::add_tiles(sums, ring, copier, place, depth);

    if (C_PACKED || piece.parking) {
        epilogue.finish<4>(schedule, piece, sums,
                           [&](int i) { return int2{place.col(i % THREAD_COLS), place.row(i / THREAD_COLS)}; });
    } else {
        __syncthreads();  // Everyone has read the ring, so its memory is free.
        finish_squares(sums, place, piece, schedule, epilogue, reinterpret_cast<RowStage*>(ring)[place.warp]);
    }
    __syncthreads();  // Everyone has read the ring, so the next piece may fill it.
}

extern "C" __global__ void __launch_bounds__(Loop::THREADS, RESIDENT)
    fma_tiles(Factors in, Schedule schedule, Epilogue epilogue) {
    allow_next_kernel();
    schedule.for_each_piece(blockIdx.x, [&](const Piece& piece) { compute(piece, in, schedule, epilogue); });
}
