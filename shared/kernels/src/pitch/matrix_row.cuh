// The Row of rows.cuh, for matrices that may have a pitch.
#pragma once

#include "pitch.cuh"
#include "rows.cuh"

class MatrixRow : public Row {
   public:
    template <class T>
    __device__ __forceinline__ MatrixRow(Matrix<T> matrix, size_t rows, int cols)
        : Row(as_dense(matrix, size_t(blockIdx.x / ROW_BLOCKS) * BLOCK_ROWS + in_block(), cols), rows, cols),
          rows(rows),
          cols(cols) {}

    // The first element of this row of `matrix`.
    template <class T>
    __device__ __forceinline__ T* of(Matrix<T> matrix) const {
        return start_of_row(matrix, index, cols);
    }

    template <class T>
    __device__ __forceinline__ auto hold(Matrix<T> matrix) const {
        return Row::hold(as_dense(matrix, index, cols));
    }

    template <class T>
    __device__ __forceinline__ void prefetch_for_later(Matrix<T> matrix) const {
        // The later rows of a broadcast are nearer than they would be in a dense matrix, so that might overshoot.
        if (pitch_of(matrix, cols) >= size_t(cols)) {
            Row::prefetch_for_later(as_dense(matrix, index, cols));
        }
    }

    // A pitch would put other bytes between the rows of a block.
    template <class T>
    __device__ __forceinline__ void prefetch(Matrix<T> matrix) const {
        if (!PITCHED || BLOCK_ROWS == 1) Row::prefetch(as_dense(matrix, index, cols), 0);
    }

    // Every lane of a warp must make the call. A small team stores a few bytes here and a few there, and L2 takes as
    // long over each as over a whole line. So the warp's rows go through shared memory, and leave as one run.
    template <class T, class Result, class... Sources>
    __device__ __forceinline__ void store(Matrix<T> matrix, Result result, const Sources&... sources) const {
        constexpr int SIDE_BY_SIDE = SIZE * ROW_WIDTH * sizeof(T), TEAMS = WARP_SIZE / SIZE;
        if constexpr (PITCHED || FIT >= Fit::RAGGED || SIDE_BY_SIDE >= 64 || ROW_PACKS < 3) {
            Row::store(as_dense(matrix, index, cols), result, sources...);
        } else {
            using Unit = Bits<sizeof(T) * ROW_WIDTH>;
            __shared__ __align__(16) Unit runs[BLOCK_THREADS / WARP_SIZE][WARP_SIZE * ROW_PACKS];
            Unit* const run = runs[threadIdx.x / WARP_SIZE];
            const int team = threadIdx.x % WARP_SIZE / SIZE;
            __syncwarp();  // The last run has left.
            store_at(reinterpret_cast<T*>(run) + team * cols, result, sources...);
            __syncwarp();  // This one is whole.
            const size_t first = index - team;
            const int units = first < rows ? int(min(rows - first, size_t(TEAMS))) * (cols / ROW_WIDTH) : 0;
            Unit* const to = reinterpret_cast<Unit*>(first_of(matrix) + first * cols);
            constexpr int UNITS_IN_16_BYTES = 16 / sizeof(Unit);
            if (size_t(to) % 16 == 0 && units % UNITS_IN_16_BYTES == 0) {
                copy_run<(ROW_PACKS - 1) / UNITS_IN_16_BYTES + 1>(
                    reinterpret_cast<uint4*>(to), reinterpret_cast<uint4*>(run), units / UNITS_IN_16_BYTES);
            } else {
                copy_run<ROW_PACKS>(to, run, units);
            }
            __syncwarp();  // A thread may now mend an element of its own.
        }
    }

   private:
    size_t rows;
    int cols;

    template <int MOST_TURNS, class Unit>
    __device__ __forceinline__ static void copy_run(Unit* to, const Unit* from, int count) {
#pragma unroll
        for (int turn = 0, i = threadIdx.x % WARP_SIZE; turn < MOST_TURNS; turn++, i += WARP_SIZE) {
            if (i < count) to[i] = from[i];
        }
    }

    // Where a dense matrix would start if it had this row at the same address.
    template <class T>
    __device__ __forceinline__ static T* as_dense(Matrix<T> matrix, size_t row, int cols) {
        return first_of(matrix) + row * (pitch_of(matrix, cols) - cols);
    }
};
