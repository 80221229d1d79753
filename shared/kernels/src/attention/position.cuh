// A place in each sequence of a batch, which the host gives by value, or as numbers on the device, or as their sum.
#pragma once

struct Position {
    const int* address;  // Or null.
    size_t stride;       // Zero if all the sequences share one number.
    int value;

    // Nobody has checked a number on the device, so this may be anything.
    __device__ long long in(int sequence) const { return (address ? address[sequence * stride] : 0ll) + value; }
    __device__ int in(int sequence, int most) const { return max(0ll, min(in(sequence), 0ll + most)); }
};
