// New: erff gives way to the formula in functions.cuh, which leaves the hard parts to the special-function unit and
// takes half as many instructions.
//
// Launch: blocks of THREADS threads, one thread for each pack. The arrays must start at a multiple of 16 bytes.

#include "floats.cuh"
#include "functions.cuh"

constexpr int PACK = Pack<Float>::SIZE;

extern "C" __global__ void special_unit(const Float* x, Float* y, size_t n) {
    const size_t first = PACK * (size_t(blockIdx.x) * THREADS + threadIdx.x);
    const Gelu gelu;
    if (first + PACK <= n) {
        float values[PACK];
        load_pack(values, x + first);
        for (float& value : values) value = gelu.forward(value);
        store_pack(y + first, values);
    } else {
#pragma unroll 1
        for (size_t i = first; i < n; i++) y[i] = from_float<Float>(gelu.forward(to_float(x[i])));
    }
}
