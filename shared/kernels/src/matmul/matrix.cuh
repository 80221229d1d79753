// The arrays of a product, and the types of their elements.
#pragma once

// A type of float, by the code that the host gives it. CUDA's own 16-bit headers would double the time to compile.
template <int CODE>
struct Format {
    using Bits = float;
    static __device__ float widen(float value) { return value; }
    static __device__ float narrow(float value) { return value; }
};

template <>
struct Format<1> {
    using Bits = unsigned short;
    static __device__ float widen(Bits bits) {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
    static __device__ Bits narrow(float value) {
        Bits bits;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return bits;
    }
};

template <>
struct Format<2> {
    using Bits = unsigned short;
    static __device__ float widen(Bits bits) { return __uint_as_float(unsigned(bits) << 16); }
    static __device__ Bits narrow(float value) {
#if __CUDA_ARCH__ >= 800
        Bits bits;
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return bits;
#else
        const unsigned word = __float_as_uint(value);
        return value != value ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;  // A tie goes to the even one.
#endif
    }
};

// N neighbours that move in one access.
template <int CODE, int N>
struct alignas(N * sizeof(typename Format<CODE>::Bits)) Neighbours {
    static constexpr int WORDS = N * sizeof(typename Format<CODE>::Bits) / 4;
    unsigned words[WORDS];

    __device__ float operator[](int i) const {
        if constexpr (CODE == 0) return __uint_as_float(words[i]);
        if constexpr (CODE == 2) return __uint_as_float(i % 2 ? words[i / 2] & 0xffff0000 : words[i / 2] << 16);
        return Format<1>::widen(words[i / 2] >> i % 2 * 16);
    }

    static __device__ __forceinline__ Neighbours rounded(const float (&values)[N]) {
        Neighbours all;
#pragma unroll
        for (int i = 0; i < WORDS; i++) {
            if constexpr (CODE == 0) {
                all.words[i] = __float_as_uint(values[i]);
            } else {
                all.words[i] = rounded_pair(values[2 * i], values[2 * i + 1]);
            }
        }
        return all;
    }

    static __device__ __forceinline__ unsigned rounded_pair(float left, float right) {
        unsigned word;
#if __CUDA_ARCH__ >= 800
        if constexpr (CODE == 1) asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(left), "f"(right));
        if constexpr (CODE == 2) asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(left), "f"(right));
#else
        word = unsigned(Format<CODE>::narrow(left)) | unsigned(Format<CODE>::narrow(right)) << 16;
#endif
        return word;
    }
};

// A batch of matrices. Strides count elements.
template <int CODE>
struct Matrices {
    typename Format<CODE>::Bits* first;
    size_t batch, row, col;

    __device__ auto* at(int matrix, int y, int x) const { return first + matrix * batch + y * row + x * col; }

    // The same where the compiler may know that the elements of a row are neighbours.
    __device__ auto* in_row(int matrix, int y, int x) const { return first + matrix * batch + y * row + x; }
};

// C = A · Bᵀ: A is m x k and B is n x k, so that the two sides are alike. In memory each runs along k or, if the host
// sets A_DOWN or B_DOWN, along its other dimension. A side is PACKED if it can be read 16 bytes at a time.
struct Factors {
    Matrices<IN> a, b;
    int m, n, k;
};
using In = Format<IN>::Bits;
