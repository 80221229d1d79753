// A layer's arrays, seen as matrices that are never stored. Each element's place is the sum of two parts, one from its
// row and one from its column, so a kernel can work out each part once and use it for many elements.
#pragma once

#include "layer.cuh"

// An offset into an array and, where there is padding to look out for, a row and a column. A part of an offset may be
// below zero: it wraps round, and the sum is right all the same.
struct Place {
    unsigned offset;
    int row, col;

    __device__ Place operator+(Place other) const { return {offset + other.offset, row + other.row, col + other.col}; }
};

// A GPU has no instruction that divides integers, and `/` takes about twenty. Multiplying by the reciprocal, rounded up
// to 32 bits, takes three, and is exact for any int that is not negative.
struct Divisor {
    int value, bits;
    unsigned reciprocal;

    __device__ Divisor(int divisor)
        : value(max(divisor, 1)),
          bits(32 - __clz(value - 1)),
          reciprocal(((1ull << (31 + bits)) + value - 1) / value) {}
    friend __device__ int operator/(int n, const Divisor& d) { return __umulhi(2u * n, d.reciprocal) >> d.bits; }
    friend __device__ int operator%(int n, const Divisor& d) { return n - n / d * d.value; }
};

// Takes apart a number that counts along the rows of many planes. `By` is Divisor in a loop, and int elsewhere.
template <class By>
struct Planes {
    By area, cols;

    __device__ Planes(Extent plane) : area(plane.area()), cols(plane.cols) {}
    __device__ int plane(int n) const { return n / area; }
    __device__ int pixel(int n) const { return n % area; }
    __device__ int row(int n) const { return pixel(n) / cols; }
    __device__ int col(int n) const { return pixel(n) % cols; }
};

// The element of im2col's matrix for a tap and a pixel is x at corner_in_x(pixel) + tap_in_x(tap). Here a pixel counts
// through all the images of y.
template <class By>
__device__ Place corner_in_x(const Layer& layer, const Planes<By>& out, int pixel) {
    const int row = layer.top_of(out.row(pixel));
    const int col = layer.left_of(out.col(pixel));
    return {(unsigned(out.plane(pixel)) * layer.channels * layer.in.rows + row) * layer.in.cols + col, row, col};
}

template <class By>
__device__ Place tap_in_x(const Layer& layer, const Planes<By>& window, int tap) {
    const int row = window.row(tap), col = window.col(tap);
    return {(unsigned(window.plane(tap)) * layer.in.rows + row) * layer.in.cols + col, row, col};
}

// Where such a pixel is in y, for the first filter.
template <class By>
__device__ Place pixel_in_y(const Layer& layer, const Planes<By>& out, int pixel) {
    return {unsigned(out.plane(pixel)) * layer.filters * layer.out.area() + out.pixel(pixel)};
}

// For an operand that is a plain matrix.
__device__ __forceinline__ Place offset(unsigned index, int stride = 1) { return {index * stride}; }
