// The gradient of w is a product with few tiles and a great depth, which would leave most of the GPU idle. So the depth
// is cut into slices, and each has its own blocks and its own copy of the result. column_sum.cu adds the copies, in a
// fixed order. Atomics would save that kernel, but their order, and so the rounding, would differ from run to run.
#pragma once

#include "gathered_product.cuh"

// What the two sliced products have in common. `c` is this slice's copy, of rows x cols.
struct Slice {
    static constexpr bool B_RUNS_DOWN = true;
    int rows, cols, first, end;
    float* c;

    __device__ Slice(int rows, int cols, int depth, int slice, int slices, float* c) : rows(rows), cols(cols), c(c) {
        const int length = divide_up(divide_up(depth, TILE_DEPTH), slices) * TILE_DEPTH;
        first = slice * length, end = min(first + length, depth);
    }

    __device__ Place c_col(int col) const { return offset(col); }
    __device__ void store(int row, Place col, float sum) const { c[row * cols + col.offset] = sum; }
};
