// What a norm must know of a group of elements: a row, or a channel.
#pragma once

#include "floats.cuh"

// RMSNorm takes the mean to be 0, so its "variance" is the mean of the squares.
struct Statistics {
    float mean, variance;

    // In memory, all the groups' means come first, and then all their variances.
    __device__ static Statistics load(const float* saved, size_t group, size_t groups) {
        return {saved[group], saved[groups + group]};
    }

    __device__ void save(float* saved, size_t group, size_t groups) const {
        saved[group] = mean;
        saved[groups + group] = variance;
    }

    // 1 / the standard deviation. Epsilon keeps it finite when all elements are the same.
    __device__ float scale(float epsilon) const { return rsqrtf(variance + epsilon); }
};

// For LayerNorm and BatchNorm. An infinity always makes the variance NaN, but the mean only in some orders of adding.
__device__ __forceinline__ Statistics centered(float mean, float variance) {
    return {isnan(variance) ? variance : mean, variance};
}

// An element of a weight or a bias, either of which may be null.
__device__ __forceinline__ float element_or(const Float* vector, size_t index, float otherwise) {
    return vector ? to_float(vector[index]) : otherwise;
}

// The gradients of one weight and one bias, or a part of their terms.
struct Sums {
    float dweight, dbias;

    __device__ Sums operator+(Sums other) const { return {dweight + other.dweight, dbias + other.dbias}; }
};

// The type of the parameters' gradients.
#if NARROW_GRADIENTS
using Gradient = Float;
#else
using Gradient = float;
#endif

// Writes an element of a parameter's gradient, unless that is null.
__device__ __forceinline__ void put_gradient(Gradient* gradient, size_t index, float value, bool accumulate) {
    if (gradient) gradient[index] = from_float<Gradient>(value + (accumulate ? to_float(gradient[index]) : 0));
}
