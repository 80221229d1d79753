// An array as rows of channels: a table, or what was looked up in one. A row is made of packs of WIDTH elements.
#pragma once

#include "floats.cuh"

template <class T>
struct Rows {
    T* first;
    size_t count, pitch;

    // A negative number has become a huge one, so one test serves for both ends.
    __device__ bool has(size_t row) const { return row < count; }

    __device__ T* at(size_t row, unsigned pack) const { return first + row * pitch + pack * WIDTH; }
};
