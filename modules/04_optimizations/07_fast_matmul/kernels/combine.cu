// The additions of a fast scheme. Product r of the table is
//
//     P[r] = (sum of U[r][i] · block i of A) · (sum of V[r][j] · block j of B),
//
// and block l of C is the sum of W[r][l] · P[r]. The host writes the table into "table.cuh". With its numbers known and
// the loops unrolled, the compiler drops every zero, and turns each 1 and -1 into an addition or a subtraction.
//
// Launch: a thread for each element of one block. It handles that place in all the blocks, so each matrix is read once.

#include "table.cuh"

// A thread's place in a matrix that is cut into DOWN x ACROSS blocks. The last blocks may hang over its edges.
template <int DOWN, int ACROSS>
struct Place {
    int rows, cols, block_rows, block_cols;
    size_t in_block, block_size;

    __device__ Place(int rows, int cols)
        : rows(rows),
          cols(cols),
          block_rows((rows + DOWN - 1) / DOWN),
          block_cols((cols + ACROSS - 1) / ACROSS),
          in_block(size_t(blockIdx.x) * blockDim.x + threadIdx.x),
          block_size(size_t(block_rows) * block_cols) {}

    // Calls visit(block, index) for each block in which the place lies inside the matrix.
    template <class Visit>
    __device__ __forceinline__ void in_each_block(Visit visit) const {
        const int y = in_block / block_cols, x = in_block % block_cols;
#pragma unroll
        for (int block = 0; block < DOWN * ACROSS; block++) {
            const int row = block / ACROSS * block_rows + y, col = block % ACROSS * block_cols + x;
            if (row < rows && col < cols) visit(block, size_t(row) * cols + col);
        }
    }
};

template <int DOWN, int ACROSS>
__device__ __forceinline__ void make_factors(const int (&table)[RANK][DOWN * ACROSS], const float* matrix,
                                             float* factors, int rows, int cols) {
    const Place<DOWN, ACROSS> place(rows, cols);
    if (place.in_block >= place.block_size) return;
    float values[DOWN * ACROSS] = {};
    place.in_each_block([&](int block, size_t index) { values[block] = matrix[index]; });
#pragma unroll
    for (int r = 0; r < RANK; r++) {
        float sum = 0.0f;
#pragma unroll
        for (int block = 0; block < DOWN * ACROSS; block++) {
            if (table[r][block] != 0) sum += table[r][block] * values[block];
        }
        factors[r * place.block_size + place.in_block] = sum;
    }
}

extern "C" __global__ void factors_of_a(const float* a, float* factors, int m, int k) {
    make_factors<BLOCKS_M, BLOCKS_K>(U, a, factors, m, k);
}

extern "C" __global__ void factors_of_b(const float* b, float* factors, int k, int n) {
    make_factors<BLOCKS_K, BLOCKS_N>(V, b, factors, k, n);
}

extern "C" __global__ void combine(const float* products, float* c, int m, int n) {
    const Place<BLOCKS_M, BLOCKS_N> place(m, n);
    if (place.in_block >= place.block_size) return;
    float sums[BLOCKS_M * BLOCKS_N] = {};
#pragma unroll
    for (int r = 0; r < RANK; r++) {
        const float product = products[r * place.block_size + place.in_block];
#pragma unroll
        for (int block = 0; block < BLOCKS_M * BLOCKS_N; block++) {
            if (W[r][block] != 0) sums[block] += W[r][block] * product;
        }
    }
    place.in_each_block([&](int block, size_t index) { c[index] = sums[block]; });
}
