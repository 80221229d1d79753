// `dloss`, the gradient that arrives at a loss from above: the address of one number, or of one for each term. If the
// host knows the number, it sets DLOSS_BY_VALUE and passes that in the address's place.
#pragma once

#include "floats.cuh"

#if DLOSS_BY_VALUE
struct alignas(8) Upstream {
    float value;

    __device__ float operator[](size_t) const { return value; }
    __device__ Upstream operator+(size_t) const { return *this; }
};

template <int N>
__device__ __forceinline__ void load_pack(float (&values)[N], Upstream from) {
    for (float& value : values) value = from.value;
}
#else
using Upstream = const float*;
#endif
