// Arrays whose rows may lie apart: 50257 logits in rows of 50304, or one half of a packed projection. The pitch is the
// distance from one row's start to the next. The host sets PITCHED only if some array needs it, and otherwise each of
// these types is a plain pointer.
#pragma once

#include "divisor.cuh"

#if PITCHED
// For a kernel that works by rows.
template <class T>
struct Matrix {
    T* first;
    size_t pitch;

    __device__ explicit operator bool() const { return first; }
};

template <class T>
__device__ __forceinline__ T* first_of(Matrix<T> matrix) {
    return matrix.first;
}

template <class T>
__device__ __forceinline__ size_t pitch_of(Matrix<T> matrix, size_t) {
    return matrix.pitch;
}

// For a kernel that works by elements, of which there are at most 2^31. `array + i` steps over the gaps before element
// i.
template <class T>
struct Elements {
    T* first;
    ptrdiff_t gap;  // The pitch less the length of a row. It is negative in a broadcast.
    Divisor cols;

    __device__ explicit operator bool() const { return first; }
    __device__ T* operator+(size_t i) const { return first + (i + cols.into(i) * gap); }
};
#else
template <class T>
using Matrix = T*;

template <class T>
__device__ __forceinline__ T* first_of(T* matrix) {
    return matrix;
}

template <class T>
__device__ __forceinline__ size_t pitch_of(T*, size_t cols) {
    return cols;
}

template <class T>
using Elements = T*;
#endif

template <class T>
__device__ __forceinline__ T* start_of_row(Matrix<T> matrix, size_t row, size_t cols) {
    return first_of(matrix) + row * pitch_of(matrix, cols);
}
