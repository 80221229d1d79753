// Random numbers that the CPU can repeat to the last bit. They come from a counter, so no agent has a generator to
// keep, and they use only arithmetic that every machine rounds alike.
#pragma once

#ifdef __CUDACC__
#include "philox.cuh"

// Four words for one step of one agent. A step that needs more asks for another `purpose`.
__device__ inline uint4 luck_of(unsigned long long seed, unsigned agent, unsigned step, unsigned purpose = 0) {
    return philox<7>(make_uint4(step, agent, purpose, 0), make_uint2(seed, seed >> 32));
}
#endif

// From 0 to n - 1.
__device__ inline int below(unsigned bits, unsigned n) { return (unsigned long long)bits * n >> 32; }

// In [0, 1).
__device__ inline float uniform(unsigned bits) { return (bits >> 8) * 0x1p-24f; }

// Close to a normal with a deviation of 1: the heads in 24 tosses, and a fraction to fill the gaps between those.
__device__ inline float normal(unsigned bits) {
    return (__popc(bits >> 8) + (bits & 255) / 256.0f - 12.498047f) * 0.40544242f;
}
