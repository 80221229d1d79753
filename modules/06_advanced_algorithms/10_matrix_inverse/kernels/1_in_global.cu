// Gauss-Jordan elimination in global memory, for matrices of any size. Each step needs all of the last one's results,
// and the only barrier between blocks is the end of a kernel, so a step is two launches.
//
// Launch: with `work` a copy of the matrices and `is_used` and `singular` cleared, `choose` and `eliminate` for each k,
// and then `in_global`. `choose` has a block for each matrix, and the others a thread for each entry.

#include "pivot.cuh"

// Also sets aside the pivot's row and column, because `eliminate` overwrites them while other blocks still need them.
extern "C" __global__ void choose(const float* work, int* is_used, int* pivot_row, float* scaled, float* factors,
                                  int* singular, int k) {
    const size_t first = size_t(blockIdx.x) * N;
    const float* matrix = work + first * N;
    // Its barriers also keep the write to is_used below from overtaking a read.
    const int row = find_pivot(matrix, is_used + first, k);
    const float pivot = matrix[size_t(row) * N + k];
    for (int i = threadIdx.x; i < N; i += blockDim.x) {
        scaled[first + i] = (i == k ? 1.0f : matrix[size_t(row) * N + i]) / pivot;
        factors[first + i] = matrix[size_t(i) * N + k];
    }
    if (threadIdx.x == 0) {
        is_used[first + row] = 1;
        pivot_row[first + k] = row;
        if (!is_usable(pivot)) singular[blockIdx.x] = 1;
    }
}

extern "C" __global__ void eliminate(float* work, const int* pivot_row, const float* scaled, const float* factors,
                                     size_t batch, int k) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= batch * N * N) return;
    const size_t first = i / N / N * N;
    const int row = i / N % N, col = i % N;
    work[i] = eliminated(work[i], scaled[first + col], factors[first + row], row == pivot_row[first + k], col == k);
}

// Puts the rows and columns in order.
extern "C" __global__ void in_global(const float* work, const int* pivot_row, const int* singular, float* inverse,
                                     size_t batch) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= batch * N * N) return;
    const size_t matrix = i / N / N, first = matrix * N;
    const int k = i / N % N, j = i % N;
    const float entry = work[(first + pivot_row[first + k]) * N + j];
    inverse[(first + k) * N + pivot_row[first + j]] = singular[matrix] ? not_a_number() : entry;
}
