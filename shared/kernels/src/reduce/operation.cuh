// What the rungs reduce with: the maximum if the host defines MAXIMUM, and else the sum. Each has a neutral value,
// which changes nothing and so can stand in for the elements past the end.
#pragma once

// What an element contributes. A norm adds up squares.
__device__ __forceinline__ float term(float x) {
#ifdef SQUARES
    return x * x;
#else
    return x;
#endif
}

#ifdef MAXIMUM

// fmaxf passes over a NaN, so NaN is its neutral value.
#define NEUTRAL __int_as_float(0x7fc00000)

__device__ __forceinline__ float combine(float x, float y) { return fmaxf(x, y); }

// There is no atomicMax for floats, but compare-and-swap can make any operation atomic: store the new value only if the
// old one is still there, and otherwise try again with what was found.
__device__ __forceinline__ void atomic_combine(float* result, float value) {
    int guess = __float_as_int(NEUTRAL);
    while (true) {
        const int wanted = __float_as_int(combine(__int_as_float(guess), value));
        if (wanted == guess) return;  // The result only grows, so `value` can never matter.
        const int found = atomicCAS(reinterpret_cast<int*>(result), guess, wanted);
        if (found == guess) return;
        guess = found;
    }
}

#else

#define NEUTRAL 0.0f

__device__ __forceinline__ float combine(float x, float y) { return x + y; }

__device__ __forceinline__ void atomic_combine(float* result, float value) { atomicAdd(result, value); }

#endif
