// New: normal variates. Two uniform numbers give a radius and an angle, and that point's coordinates are two
// independent standard normals.
//
// Launch: blocks of 256 threads, one thread for each four variates.

#include "philox.cuh"

__device__ float2 two_normals(unsigned radius_bits, unsigned angle_bits) {
    const float radius = sqrtf(-2.0f * logf(to_unit(radius_bits)));
    float sine, cosine;
    sincospif(2.0f * to_unit(angle_bits), &sine, &cosine);
    return make_float2(radius * cosine, radius * sine);
}

extern "C" __global__ void box_muller(unsigned long long seed, size_t n, float* y) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const uint4 bits = philox(i, seed);
    const float2 first = two_normals(bits.x, bits.y), second = two_normals(bits.z, bits.w);
    const float4 four = make_float4(first.x, first.y, second.x, second.y);
    if (4 * i + 4 <= n) {
        reinterpret_cast<float4*>(y)[i] = four;
    } else {
        if (4 * i < n) y[4 * i] = four.x;
        if (4 * i + 1 < n) y[4 * i + 1] = four.y;
        if (4 * i + 2 < n) y[4 * i + 2] = four.z;
    }
}
