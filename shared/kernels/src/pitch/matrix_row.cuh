// The Row of rows.cuh, for matrices that may have a pitch.
#pragma once

#include "pitch.cuh"
#include "rows.cuh"

class MatrixRow : public Row {
   public:
    template <class T>
    __device__ __forceinline__ MatrixRow(Matrix<T> matrix, size_t rows, int cols)
        : Row(as_dense(matrix, size_t(blockIdx.x / ROW_BLOCKS) * BLOCK_ROWS + in_block(), cols), rows, cols),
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

    template <class T, class Result, class... Sources>
    __device__ __forceinline__ void store(Matrix<T> matrix, Result result, const Sources&... sources) const {
        Row::store(as_dense(matrix, index, cols), result, sources...);
    }

   private:
    int cols;

    // Where a dense matrix would start if it had this row at the same address.
    template <class T>
    __device__ __forceinline__ static T* as_dense(Matrix<T> matrix, size_t row, int cols) {
        return first_of(matrix) + row * (pitch_of(matrix, cols) - cols);
    }
};
