// Dropout without a stored mask. Whether element i is kept depends on the seed, the offset and i alone, so the
// backward pass finds the same mask again, whatever its launch shape, its type or the width of its loads.
#pragma once

#include "philox.cuh"
#include "scalar.cuh"

// The host sets HAS_OFFSET if there is an offset, or if the seed lives on the device.
struct Sequence {
#if HAS_OFFSET
    Scalar<unsigned long long> seed, offset;

    // The offset is the half of Philox's counter that the index leaves free, so no two offsets share any bits.
    __device__ uint4 at(unsigned long long index) const {
        const unsigned long long key = seed.get(), high = offset.get();
        return philox<7>(make_uint4(index, index >> 32, high, high >> 32), make_uint2(key, key >> 32));
    }
#else
    unsigned long long seed;

    __device__ uint4 at(unsigned long long index) const { return philox<7>(index, seed); }
#endif
};

struct Dropout {
    Sequence sequence;
    unsigned threshold;  // An element is dropped if its 16 random bits are less than the top 16 of this.
    float scale;         // 1 / (1 - p), which keeps the mean as it was.

    // Applies it to the N elements that start at index `first`, a multiple of N. Philox costs more than any activation,
    // so it runs for seven rounds and not ten, and eight neighbours share its 128 bits.
    template <int N>
    __device__ __forceinline__ void apply_to(float (&values)[N], size_t first) const {
        const uint4 random = sequence.at(first / 8);
#pragma unroll
        for (int k = 0; k < N; k++) {
            const unsigned place = unsigned(first) % 8 / N * N + k;  // Written so, it is a constant when N is 8.
            const unsigned word = place < 4 ? (place < 2 ? random.x : random.y) : (place < 6 ? random.z : random.w);
            const unsigned bits = place % 2 ? word : word << 16;
            values[k] *= bits < threshold ? 0 : scale;  // As in PyTorch, a NaN that is dropped stays NaN.
        }
    }
};
