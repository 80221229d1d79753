// The shapes of a layer, and how its arrays line up.
//
//     x  images  x channels x in.rows     x in.cols
//     w  filters x channels x window.rows x window.cols
//     y  images  x filters  x out.rows    x out.cols
//
// dx, dw and dy, the gradients, have the shapes of x, w and y. The host sees to it that an int can index them all.
#pragma once

struct Extent {
    int rows, cols;

    __device__ int area() const { return rows * cols; }
    // As unsigned, a negative number is a huge one, so one comparison guards both ends.
    __device__ bool holds(int row, int col) const { return unsigned(row) < rows && unsigned(col) < cols; }
};

struct Layer {
    int images, channels, filters;
    Extent in, out, window, stride, padding;

    // Where an output's window starts in x. In the padding, that is below zero.
    __device__ int top_of(int row) const { return row * stride.rows - padding.rows; }
    __device__ int left_of(int col) const { return col * stride.cols - padding.cols; }
};

// An index into an array of outer x inner x plane.rows x plane.cols, taken apart.
struct Index {
    int outer, inner, row, col;

    __device__ Index(int index, int inners, Extent plane)
        : outer(index / plane.area() / inners),
          inner(index / plane.area() % inners),
          row(index % plane.area() / plane.cols),
          col(index % plane.area() % plane.cols) {}
};

// A pixel of one of an array's planes, or zero in the padding around it.
__device__ __forceinline__ float pixel_or_zero(const float* array, Extent size, int plane, int row, int col) {
    return size.holds(row, col) ? array[(plane * size.rows + row) * size.cols + col] : 0.0f;
}

__device__ __forceinline__ int divide_up(int a, int b) { return (a + b - 1) / b; }

__device__ __forceinline__ size_t thread_number() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }
