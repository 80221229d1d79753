// A number that the host gives either by value or as an address on the device. A replayed graph keeps its kernels'
// arguments, so whatever changes between steps (a learning rate, a position) has to come by address.
#pragma once

template <class T>
struct Scalar {
    const T* address;
    T value;

    __device__ T get() const { return address ? *address : value; }
};
