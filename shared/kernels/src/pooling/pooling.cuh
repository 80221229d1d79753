// What the pooling kernels share. Pooling treats each channel of each image, a plane, by itself.
//
// Finding a pixel and its windows takes several divisions, which cost more than the pooling does. But the answer is the
// same in every plane. So a thread takes one pixel in a group of PLANES planes, whose loads are also in flight
// together. PLANES is 1 in the rung `one_plane`, and 16 in `many_planes`.
#pragma once

#include "floats.cuh"
#include "layer.cuh"

// With the channels last in memory, a group's pixels are neighbours, and move in one access. The host then makes PLANES
// a divisor of the channels.
#ifndef CHANNELS_LAST
#define CHANNELS_LAST 0
#endif

// This thread's pixel in planes of this size. `outer` is the number of its group.
__device__ __forceinline__ Index pixel_of_thread(const Layer& layer, Extent size) {
    const int side_by_side = CHANNELS_LAST ? layer.channels / PLANES : 1, thread = thread_number();
    Index at(thread / side_by_side, 1, size);
    at.outer = at.outer * side_by_side + thread % side_by_side;
    return at;
}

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
    int first, count, channels;

    __device__ int place(Extent size, int row, int col) const {
        if (!CHANNELS_LAST) return (first * size.rows + row) * size.cols + col;
        return ((first / channels * size.rows + row) * size.cols + col) * channels + first % channels;
    }

    template <class Value, class T>
    __device__ void load(Value (&values)[PLANES], const T* array, Extent size, int row, int col) const {
        const T* pixel = array + place(size, row, col);
        if constexpr (CHANNELS_LAST) {
            const Pack<T, PLANES> pack = *reinterpret_cast<const Pack<T, PLANES>*>(pixel);
            for (int i = 0; i < PLANES; i++) values[i] = Value(pack.items[i]);
        } else {
#pragma unroll
            for (int i = 0; i < PLANES; i++) values[i] = i < count ? Value(pixel[i * size.area()]) : 0;
        }
    }

    template <class Value, class T>
    __device__ void store(T* array, Extent size, int row, int col, const Value (&values)[PLANES]) const {
        T* pixel = array + place(size, row, col);
        if constexpr (CHANNELS_LAST) {
            Pack<T, PLANES> pack;
            for (int i = 0; i < PLANES; i++) pack.items[i] = T(values[i]);
            *reinterpret_cast<Pack<T, PLANES>*>(pixel) = pack;
        } else {
#pragma unroll
            for (int i = 0; i < PLANES; i++) {
                if (i < count) pixel[i * size.area()] = T(values[i]);
            }
        }
    }
};

// Calls body(group) for the group of this number, if there is one. It is compiled twice, so whole groups need no tests.
template <class Body>
__device__ __forceinline__ void with_group(const Layer& layer, int number, Body body) {
    const int first = number * PLANES, left = layer.images * layer.channels - first;
    if (left >= PLANES) {
        body(Group{first, PLANES, layer.channels});
    } else if (!CHANNELS_LAST && left > 0) {
        body(Group{first, left, layer.channels});
    }
}
