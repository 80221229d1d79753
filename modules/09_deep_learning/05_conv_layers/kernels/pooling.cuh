// What the pooling kernels share. Pooling treats each channel of each image, a plane, by itself.
//
// Finding a pixel and its windows takes several divisions, which cost more than the pooling does. But the answer is the
// same in every plane. So a thread keeps to one pixel, and works through ROUNDS groups of PLANES planes. The loads of a
// group are in flight together. In the rung `one_plane`, both numbers are 1.
#pragma once

#include "layer.cuh"

// A rectangle of pixels. The bottom row and the right column are not part of it.
struct Box {
    int top, bottom, left, right;

    __device__ int area() const { return (bottom - top) * (right - left); }
    __device__ Box within(Extent size, Extent border = {}) const {
        return {max(top, -border.rows), min(bottom, size.rows + border.rows), max(left, -border.cols),
                min(right, size.cols + border.cols)};
    }

    // Calls body(row, col) for each pixel, row after row.
    template <class Body>
    __device__ __forceinline__ void for_each(Body body) const {
#pragma unroll 1
        for (int row = top; row < bottom; row++) {
#pragma unroll 1
            for (int col = left; col < right; col++) body(row, col);
        }
    }
};

// The window of an output, which may reach outside x.
__device__ __forceinline__ Box window_of(const Layer& layer, int row, int col) {
    const int top = layer.top_of(row), left = layer.left_of(col);
    return {top, top + layer.window.rows, left, left + layer.window.cols};
}

// The outputs whose windows cover a pixel of x. Going backwards, each pixel gathers from those. Windows may overlap, so
// scattering from the outputs would need atomics.
__device__ __forceinline__ Box outputs_over(const Layer& layer, int row, int col) {
    row += layer.padding.rows, col += layer.padding.cols;
    return Box{(row + layer.stride.rows - layer.window.rows) / layer.stride.rows, row / layer.stride.rows + 1,
               (col + layer.stride.cols - layer.window.cols) / layer.stride.cols, col / layer.stride.cols + 1}
        .within(layer.out);
}

// PLANES neighbouring planes, and one pixel of each at a time. In the layer's last group, only `count` may exist.
struct Group {
    int first, count;

    template <class T>
    __device__ void load(T (&values)[PLANES], const T* array, Extent size, int row, int col) const {
        const T* pixel = array + ((first * size.rows + row) * size.cols + col);
#pragma unroll
        for (int i = 0; i < PLANES; i++) values[i] = i < count ? pixel[i * size.area()] : 0;
    }

    template <class T>
    __device__ void store(T* array, Extent size, int row, int col, const T (&values)[PLANES]) const {
        T* pixel = array + ((first * size.rows + row) * size.cols + col);
#pragma unroll
        for (int i = 0; i < PLANES; i++) {
            if (i < count) pixel[i * size.area()] = values[i];
        }
    }
};

// Calls body(group) for each group in a thread's share. The body is compiled twice, so whole groups need no tests.
template <class Body>
__device__ __forceinline__ void for_each_group(const Layer& layer, int share, Body body) {
    int plane = share * ROUNDS * PLANES;
    const int end = min(plane + ROUNDS * PLANES, layer.images * layer.channels);
#pragma unroll 1
    for (; plane + PLANES <= end; plane += PLANES) body(Group{plane, PLANES});
    if (plane < end) body(Group{plane, end - plane});
}
