// What a matrix product on tensor cores is given, and where its sums go.
#pragma once

// C = A · Bᵀ. A has m rows and B has n, so both run along k. The loops move bytes and never look inside them, which is
// why one loop serves every type. Each row starts at a multiple of 16 bytes: the host pads those that would not.
struct Operands {
    const char *a, *b;
    int m, n, row_bytes;
};

// The types that tensor cores multiply. One instruction takes 32 bytes of each row, whatever they hold.
struct Fp16 {
    using Sum = float;
};
struct Bf16 {
    using Sum = float;
};
struct Tf32 {
    using Sum = float;
};
struct Int8 {
    using Sum = int;
};
constexpr int STEP_BYTES = 32;

// Two neighbours in a row of C, which is how a lane holds its sums.
template <class T>
struct alignas(2 * sizeof(T)) Pair {
    T left, right;
};

// An epilogue turns the sums for (row, col) and (row, col + 1) into elements of C. It may be asked about places past
// the edges of C, and what it says of those is dropped.
template <class Sum>
struct KeepSums {
    __device__ Pair<Sum> operator()(Sum left, Sum right, int, int) const { return {left, right}; }
};

template <class Element>
struct RoundTo {
    static __device__ void round(Fp16, unsigned& both, float left, float right) {
#if __CUDA_ARCH__ >= 800
        asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(left), "f"(right));
#else
        asm("{ .reg .b16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high}; }"
            : "=r"(both)
            : "f"(left), "f"(right));
#endif
    }
    static __device__ void round(Bf16, unsigned& both, float left, float right) {
        asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(left), "f"(right));
    }
    __device__ Pair<unsigned short> operator()(float left, float right, int, int) const {
        unsigned both;
        round(Element{}, both, left, right);
        Pair<unsigned short> pair;
        memcpy(&pair, &both, sizeof pair);
        return pair;
    }
};

template <class Out>
__device__ __forceinline__ void store_pair(Out* c, const Operands& in, int row, int col, Pair<Out> pair) {
    if (row >= in.m || col >= in.n) return;
    Out* to = c + size_t(row) * in.n + col;
    if (size_t(c) % sizeof(pair) == 0 && in.n % 2 == 0) {
        *reinterpret_cast<Pair<Out>*>(to) = pair;
    } else {
        to[0] = pair.left;
        if (col + 1 < in.n) to[1] = pair.right;
    }
}

// Numbers the tiles of C down bands of a few rows, not along whole rows. Tiles that run at the same time then form a
// square, and share both A and B in the L2 cache.
template <int HEIGHT, int WIDTH>
struct Tiles {
    static constexpr int BAND = 8;
    int down, across;

    __device__ Tiles(const Operands& in) : down((in.m + HEIGHT - 1) / HEIGHT), across((in.n + WIDTH - 1) / WIDTH) {}
    __device__ int count() const { return down * across; }

    // Its first column is x, and its first row y.
    __device__ int2 corner(int number) const {
        const int top = number / (BAND * across) * BAND, in_band = number % (BAND * across);
        const int height = min(BAND, down - top);
        return {in_band / height * WIDTH, (top + in_band % height) * HEIGHT};
    }
};

// Rows of 128 bytes all start in the same bank, so eight lanes that read down a column would take eight turns. This
// shuffles the eight 16-byte chunks of each row by the row's number, and they take one. Hopper does the same in
// hardware.
constexpr int TILE_BYTES = 128;
__device__ __forceinline__ int swizzled(int row, int byte) { return row * TILE_BYTES + (byte ^ row % 8 * 16); }

// The host compiles a kernel once for each type.
#if BF16
using Half = Bf16;
#else
using Half = Fp16;
#endif
