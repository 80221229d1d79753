// What becomes of a sum while it is still in its register. Each part is there only if the host defines its macro:
//
//     z = scale · sum + bias        BIAS is its type. It has an element for each column, or if BIAS_DOWN for each row.
//     side = z                      KEEP
//     y = f(z), or z · f'(side)     FUNCTION, or FUNCTION and GRADIENT
//     c = y + addend                ADD. The addend may be c itself.
//
// If C_PACKED, all of these arrays can be read and written four neighbours at a time.
#pragma once

#include "matrix.cuh"
#include "schedule.cuh"

#ifdef FUNCTION
#define FLOAT OUT
#include "functions.cuh"
#endif

template <int N, class Sums, class PlaceOf, class Visit>
__device__ __forceinline__ void for_each_run(Sums& sums, PlaceOf place_of, Visit visit) {
#pragma unroll
    for (int i = 0; i < sizeof(Sums) / sizeof(float); i += N) {
        visit(reinterpret_cast<float (*)[N]>(&sums)[i / N], place_of(i).y, place_of(i).x);
    }
}

// Shared memory for 16 x 32 of a warp's sums. Its swizzle spreads a column over the banks.
struct RowStage {
    float sums[16][32];

    __device__ float& at(int y, int x) { return sums[y][x ^ y % 4 * 8]; }
};

struct Epilogue {
    Matrices<OUT> c, side, addend;
    const void* bias;
    int m, n;
    float scale, settings[3];

    // Does all of it for a thread's sums, or parks them. They come in runs of N neighbours, and place_of(i) is where in
    // the tile the run from sums[i] lies. All loads come before the stores that could alias them, so that they can be
    // in flight together.
    template <int N, class Sums, class PlaceOf>
    __device__ __forceinline__ void finish(const Schedule& schedule, const Piece& piece, Sums& sums,
                                           PlaceOf place_of) const {
        const int matrix = piece.matrix, row0 = piece.row0, col0 = piece.col0;
        if (piece.parking) {
            for_each_run<N>(sums, place_of, [&](float (&values)[N], int y, int x) {
                if (row0 + y >= m) return;
                // Stores of sums that are fresh from a multiplication leave the compiler free to place the originals.
                for (int i = 0; i < N; i++) values[i] *= scale;
                *reinterpret_cast<Neighbours<0, N>*>(piece.parking + y * schedule.cols + x) =
                    Neighbours<0, N>::rounded(values);
            });
            return;
        }
        for_each_run<N>(sums, place_of,
                        [&](float (&values)[N], int y, int x) { apply_linear(values, row0 + y, col0 + x); });
#ifdef KEEP
        for_each_run<N>(sums, place_of,
                        [&](float (&values)[N], int y, int x) { store(side, values, matrix, row0 + y, col0 + x); });
#endif
        for_each_run<N>(sums, place_of,
                        [&](float (&values)[N], int y, int x) { apply_rest(values, matrix, row0 + y, col0 + x); });
        for_each_run<N>(sums, place_of,
                        [&](float (&values)[N], int y, int x) { store(c, values, matrix, row0 + y, col0 + x); });
    }

    // The same for sums that a warp has put in `stage`, which are `width` columns of the tile from (top, left). Where C
    // is not packed, a thread that stored its own sums singly would waste most of every sector. These go out row by
    // row.
    __device__ __forceinline__ void finish_by_rows(const Piece& piece, RowStage& stage, int top, int left,
                                                   int width) const {
        const int x = threadIdx.x % 32, col = piece.col0 + left + x;
        __syncwarp();  // The stage is full.
        if (x < width && col < n) {
#pragma unroll 1
            for (int y = 0, row = piece.row0 + top; y < 16; y += 8, row += 8) {
                float column[8][1];
                for (int i = 0; i < 8; i++) column[i][0] = stage.at(y + i, x), apply_linear(column[i], row + i, col);
#ifdef KEEP
                store_column(side, column, piece.matrix, row, col);
#endif
                for (int i = 0; i < 8; i++) apply_rest(column[i], piece.matrix, row + i, col);
                store_column(c, column, piece.matrix, row, col);
            }
        }
        __syncwarp();  // It has been read.
    }

    // By rows, for a warp's 16 rows as tensor cores hold them.
    template <int COUNT>
    __device__ __forceinline__ void finish_fragments(const Piece& piece, const float (&sums)[COUNT], int top, int left,
                                                     RowStage& stage) const {
        const int lane = threadIdx.x % 32;
#pragma unroll
        for (int first = 0; first < COUNT; first += 16) {
            for (int i = 0; i < 16 && first + i < COUNT; i += 2) {
                float& pair = stage.at(lane / 4 + i % 4 * 4, i / 4 * 8 + lane % 4 * 2);
                reinterpret_cast<float2&>(pair) = {sums[first + i], sums[first + i + 1]};
            }
            finish_by_rows(piece, stage, top, left + 2 * first, 2 * (COUNT - first));
        }
    }

    // These two may be asked about places past the edges of C, and what they make of those is dropped.
    template <int N>
    __device__ __forceinline__ void apply_linear(float (&values)[N], int row, int col) const {
        float offsets[N] = {};
#ifdef BIAS
        const Matrices<BIAS> biases{(Format<BIAS>::Bits*)bias, 0, BIAS_DOWN, !BIAS_DOWN};
        load(offsets, biases, 0, BIAS_DOWN ? row : 0, col);
#endif
#pragma unroll
        for (int i = 0; i < N; i++) values[i] = scale * values[i] + offsets[i];
    }

    template <int N>
    __device__ __forceinline__ void apply_rest(float (&values)[N], int matrix, int row, int col) const {
        apply_rest(values,
                   [&](float (&others)[N], const Matrices<OUT>& from) { load(others, from, matrix, row, col); });
    }

    // `fetch(others, array)` gets those elements of the side or the addend that go with the values.
    template <int N, class Fetch>
    __device__ __forceinline__ void apply_rest(float (&values)[N], Fetch fetch) const {
        [[maybe_unused]] float others[N];
#ifdef FUNCTION
        FUNCTION function;
        memcpy(&function, settings, sizeof function);
#ifdef GRADIENT
        fetch(others, side);
        for (int i = 0; i < N; i++) values[i] = function.backward(others[i], values[i]);
#else
        for (int i = 0; i < N; i++) values[i] = function.forward(values[i]);
#endif
#endif
#ifdef ADD
        fetch(others, addend);
        for (int i = 0; i < N; i++) values[i] += others[i];
#endif
    }

    // The array that it reads beside the bias, where there is only one.
    __device__ __forceinline__ const Matrices<OUT>& other() const {
#ifdef GRADIENT
        return side;
#else
        return addend;
#endif
    }

    // Asks the caches for what a row of a tile will read, from `col` to 128 bytes on.
    __device__ __forceinline__ void prefetch(int matrix, int row, int col) const {
        if (row >= m || col >= n) return;
#ifdef GRADIENT
        asm volatile("prefetch.global.L2 [%0];" : : "l"(side.at(matrix, row, col)));
#endif
#ifdef ADD
        asm volatile("prefetch.global.L2 [%0];" : : "l"(addend.at(matrix, row, col)));
#endif
#ifdef BIAS
        asm volatile("prefetch.global.L1 [%0];" : : "l"((const Format<BIAS>::Bits*)bias + (BIAS_DOWN ? row : col)));
#endif
    }

    template <int CODE, int N>
    __device__ __forceinline__ void load(float (&values)[N], const Matrices<CODE>& from, int matrix, int row,
                                         int col) const {
        if constexpr (C_PACKED && N > 1) {
            Neighbours<CODE, N> pack{};
            if (row < m && col < n) pack = *reinterpret_cast<const Neighbours<CODE, N>*>(from.in_row(matrix, row, col));
            for (int i = 0; i < N; i++) values[i] = pack[i];
        } else {
            for (int i = 0; i < N; i++) {
                values[i] = row < m && col + i < n ? Format<CODE>::widen(*from.at(matrix, row, col + i)) : 0;
            }
        }
    }

    // The address is stepped, since working it out afresh takes four times the instructions of the store itself.
    template <int N>
    __device__ __forceinline__ void store_column(const Matrices<OUT>& to, const float (&values)[N][1], int matrix,
                                                 int row, int col) const {
        auto* next = to.at(matrix, row, col);
#pragma unroll
        for (int i = 0; i < N; i++, next += to.row) {
            const auto bits = Format<OUT>::narrow(values[i][0]);
            if (i < m - row) *next = bits;
        }
    }

    template <int N>
    __device__ __forceinline__ void store(const Matrices<OUT>& to, const float (&values)[N], int matrix, int row,
                                          int col) const {
        if constexpr (C_PACKED && N > 1) {
            const auto pack = Neighbours<OUT, N>::rounded(values);
            if (row < m && col < n) *reinterpret_cast<Neighbours<OUT, N>*>(to.in_row(matrix, row, col)) = pack;
        } else {
            for (int i = 0; i < N; i++) {
                if (row < m && col + i < n) *to.at(matrix, row, col + i) = Format<OUT>::narrow(values[i]);
            }
        }
    }
};
