// Random numbers that depend only on the seed, the offset and the element's index. Uniform ones are start + scale * u,
// and normal ones have `start` as their mean and `scale` as their standard deviation.
//
// Launch: a thread for every four elements.

#include "floats.cuh"
#include "philox.cuh"
#include "scalar.cuh"

// Box and Muller: a radius and an angle from two uniform numbers give two independent normal ones.
__device__ __forceinline__ void normal_pair(unsigned radius_bits, unsigned angle_bits, float& first, float& second) {
    const float radius = sqrtf(-2.0f * logf(to_unit(radius_bits)));
    sincospif(2.0f * to_unit(angle_bits), &second, &first);
    first *= radius, second *= radius;
}

extern "C" __global__ void random_fill(Float* y, size_t n, Scalar<unsigned long long> seed,
                                       Scalar<unsigned long long> offset, bool is_normal, float start, float scale) {
    const size_t group = size_t(blockIdx.x) * blockDim.x + threadIdx.x, first = 4 * group;
    if (first >= n) return;
    // The offset has its own half of the counter, so no two offsets share a number, whatever the array's length.
    const unsigned long long key = seed.get(), high = offset.get();
    const uint4 bits = philox(make_uint4(group, group >> 32, high, high >> 32), make_uint2(key, key >> 32));

    float values[4];
    if (is_normal) {
        normal_pair(bits.x, bits.y, values[0], values[1]);
        normal_pair(bits.z, bits.w, values[2], values[3]);
    } else {
        const unsigned words[] = {bits.x, bits.y, bits.z, bits.w};
        for (int i = 0; i < 4; i++) values[i] = (words[i] >> 8) * 0x1p-24f;
    }
    for (float& value : values) value = fmaf(scale, value, start);

    if (first + 4 <= n && size_t(y) % (4 * sizeof(Float)) == 0) return store_pack(y + first, values);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        if (first + i < n) y[first + i] = from_float<Float>(values[i]);
    }
}
