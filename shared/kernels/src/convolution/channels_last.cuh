// What the tensor-core rungs share. Their arrays have the channels last:
//
//     x  images  x in.rows     x in.cols     x channels
//     w  filters x window.rows x window.cols x channels
//     y  images  x out.rows    x out.cols    x filters
//
// A tap's channels are then neighbours in memory, so a row of im2col's matrix is a few long runs of x, and can be
// gathered 16 bytes at a time. w is already the other operand, and y the product, as tensor_cores wants them.
//
//     rows: the pixels of y, in all images        columns: filters        depth: taps
//
// The host pads the channels to a multiple of 16 bytes.
#pragma once

#include "floats.cuh"
#include "places.cuh"
#include "product.cuh"

// The bytes of one pixel's channels.
__device__ __forceinline__ int pixel_bytes(const Layer& layer) { return divide_up(layer.channels, 8) * 16; }

__device__ __forceinline__ Operands as_product(const Layer& layer, const char* x, const char* w) {
    return {x, w, layer.images * layer.out.area(), layer.filters, layer.window.area() * pixel_bytes(layer)};
}

// The epilogue. `bias` may be null.
struct AddBias {
    const Float* bias;
    int filters;

    __device__ Pair<unsigned short> operator()(float left, float right, int row, int col) const {
        if (bias) left += to_float(bias[min(col, filters - 1)]), right += to_float(bias[min(col + 1, filters - 1)]);
        return RoundTo<Half>{}(left, right, row, col);
    }
};
