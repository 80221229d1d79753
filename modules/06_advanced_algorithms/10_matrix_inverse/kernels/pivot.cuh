// Choosing pivots. The host defines N, the order of the matrices.
//
// Rows are never swapped. Step k takes as its pivot the largest entry of column k among the rows not yet used, and
// notes that row as pivot_row[k]. Column k is then of no more use, so it takes the one column of the inverse that the
// step begins. At the end, inverse[k][pivot_row[j]] is in row pivot_row[k], column j.
#pragma once

#include "warp.cuh"

// The bits of floats without their signs sort as the magnitudes do, with NaN on top.
__device__ __forceinline__ unsigned magnitude_bits(float value) { return __float_as_uint(fabsf(value)); }

__device__ __forceinline__ bool is_usable(float pivot) { return pivot != 0.0f && isfinite(pivot); }

__device__ __forceinline__ float not_a_number() { return __uint_as_float(0x7fffffff); }

// The pivot's row for step k, found by the whole block. Each candidate is a magnitude with its row in the low bits, so
// one maximum gives both.
__device__ __forceinline__ int find_pivot(const float* matrix, const int* is_used, int k) {
    unsigned long long best = 0;
    for (int row = threadIdx.x; row < N; row += blockDim.x) {
        if (!is_used[row]) best = max(best, (magnitude_bits(matrix[size_t(row) * N + k]) + 1ull) << 32 | row);
    }
    return int(block_max(best) & 0xffffffff);
}

// What step k makes of an entry. `scaled` is the pivot row's entry in that column, over the pivot, and `factor` is the
// entry of its own row in column k.
__device__ __forceinline__ float eliminated(float entry, float scaled, float factor, bool in_pivot_row, bool in_k) {
    return in_pivot_row ? scaled : (in_k ? 0.0f : entry) - factor * scaled;
}
