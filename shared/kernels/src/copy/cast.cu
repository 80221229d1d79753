// Turns Floats into OtherFloats, between any two layouts of one shape. An item is one element or, if `is_packed`, as
// many as make 16 bytes of the wider type.
//
// Launch: as items.cuh says.

#include "items.cuh"
#include "other_float.cuh"

constexpr int PACKED = sizeof(Float) == 4 || sizeof(OtherFloat) == 4 ? 4 : 8;

template <int N>
__device__ __forceinline__ void cast_items(const Items& items, const char* from, char* to) {
    using From = typename Bits<N * sizeof(Float)>::Type;
    items.move<From>(from, to, [](From bits) {
        Pack<Float, N> pack;
        memcpy(&pack, &bits, sizeof pack);
        Pack<OtherFloat, N> rounded;
#pragma unroll
        for (int i = 0; i < N; i++) rounded.items[i] = from_float<OtherFloat>(to_float(pack.items[i]));
        typename Bits<sizeof rounded>::Type result;
        memcpy(&result, &rounded, sizeof result);
        return result;
    });
}

extern "C" __global__ void __launch_bounds__(THREADS)
    cast(const char* from, char* to, const Walk walk, bool is_packed) {
    const Items items(walk);
    is_packed ? cast_items<PACKED>(items, from, to) : cast_items<1>(items, from, to);
}
