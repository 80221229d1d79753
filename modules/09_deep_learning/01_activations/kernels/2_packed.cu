// New: each load and store moves a pack of 16 bytes: four floats, or eight of the 16-bit types. Memory is now kept busy
// enough, and what is left to wait for is erff.
//
// Launch: blocks of THREADS threads, one thread for each pack. The arrays must start at a multiple of 16 bytes.

#include "floats.cuh"

constexpr int PACK = Pack<Float>::SIZE;

__device__ float gelu(float x) { return 0.5f * x * (1 + erff(x * 0.70710678f)); }

extern "C" __global__ void packed(const Float* x, Float* y, size_t n) {
    const size_t first = PACK * (size_t(blockIdx.x) * THREADS + threadIdx.x);
    if (first + PACK <= n) {
        float values[PACK];
        load_pack(values, x + first);
        for (float& value : values) value = gelu(value);
        store_pack(y + first, values);
    } else {
#pragma unroll 1
        for (size_t i = first; i < n; i++) y[i] = from_float<Float>(gelu(to_float(x[i])));
    }
}
