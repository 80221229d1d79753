// For kernels that are compiled once for each type of element. They store `Float`s and compute in float.
#pragma once

// The host sets FLOAT, through `of_type`. Only the header that is needed is read, since each slows the compiler.
#if FLOAT == 1
#include <cuda_fp16.h>
using Float = __half;
#elif FLOAT == 2
#include <cuda_bf16.h>
using Float = __nv_bfloat16;
#else
using Float = float;
#endif

template <class T>
__device__ __forceinline__ float to_float(T value) {
    return float(value);
}

// Rounds to the nearest.
template <class T>
__device__ __forceinline__ T from_float(float value) {
    return T(value);
}

// N neighbours that move in one access. By default they fill the widest there is, 16 bytes.
template <class T, int N = 16 / sizeof(T)>
struct alignas(N * sizeof(T)) Pack {
    static constexpr int SIZE = N;
    T items[N];
};

// `from` must be a multiple of N * sizeof(T) bytes.
template <class T, int N>
__device__ __forceinline__ void load_pack(float (&values)[N], const T* from) {
    const Pack<T, N> pack = *reinterpret_cast<const Pack<T, N>*>(from);
#pragma unroll
    for (int i = 0; i < N; i++) values[i] = to_float(pack.items[i]);
}

#if FLOAT == 2
// A bfloat16 is the top half of a float. Taken a word at a time, each unpacks in one instruction, and not up to two.
template <int N>
__device__ __forceinline__ void load_pack(float (&values)[N], const __nv_bfloat16* from) {
    if constexpr (N == 1) {
        values[0] = to_float(*from);
    } else {
        const Pack<unsigned, N / 2> words = *reinterpret_cast<const Pack<unsigned, N / 2>*>(from);
#pragma unroll
        for (int i = 0; i < N; i++) {
            values[i] = __uint_as_float(i % 2 ? words.items[i / 2] & 0xffff0000 : words.items[i / 2] << 16);
        }
    }
}
#endif

// `to` must be a multiple of N * sizeof(T) bytes.
template <class T, int N>
__device__ __forceinline__ void store_pack(T* to, const float (&values)[N]) {
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; i++) pack.items[i] = from_float<T>(values[i]);
    *reinterpret_cast<Pack<T, N>*>(to) = pack;
}
