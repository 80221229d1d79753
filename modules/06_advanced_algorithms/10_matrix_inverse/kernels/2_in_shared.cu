// New: a small matrix fits in one block's shared memory. Barriers replace the launches, and global memory is read and
// written once.
//
// Launch: a block of whole warps for each matrix. N may be up to 96.

#include "pivot.cuh"

extern "C" __global__ void in_shared(const float* a, float* inverse, int* singular, size_t batch) {
    __shared__ float matrix[N * N], scaled[N], factors[N];
    __shared__ int is_used[N], pivot_row[N];
    if (blockIdx.x >= batch) return;
    const size_t first = size_t(blockIdx.x) * N * N;
    for (int i = threadIdx.x; i < N * N; i += blockDim.x) matrix[i] = a[first + i];
    for (int i = threadIdx.x; i < N; i += blockDim.x) is_used[i] = 0;
    __syncthreads();  // The matrix is whole before the first search.

    bool is_singular = false;
    for (int k = 0; k < N; k++) {
        const int row = find_pivot(matrix, is_used, k);
        const float pivot = matrix[row * N + k];
        is_singular |= !is_usable(pivot);
        for (int i = threadIdx.x; i < N; i += blockDim.x) {
            scaled[i] = (i == k ? 1.0f : matrix[row * N + i]) / pivot;
            factors[i] = matrix[i * N + k];
        }
        if (threadIdx.x == 0) is_used[row] = 1, pivot_row[k] = row;
        __syncthreads();  // The pivot's row and column are set aside before they are overwritten.

        for (int i = threadIdx.x; i < N * N; i += blockDim.x) {
            matrix[i] = eliminated(matrix[i], scaled[i % N], factors[i / N], i / N == row, i % N == k);
        }
        __syncthreads();  // The step is complete before the next one reads it.
    }

    for (int i = threadIdx.x; i < N * N; i += blockDim.x) {
        const int k = i / N, j = i % N;
        inverse[first + k * N + pivot_row[j]] = is_singular ? not_a_number() : matrix[pivot_row[k] * N + j];
    }
    if (threadIdx.x == 0) singular[blockIdx.x] = is_singular;
}
