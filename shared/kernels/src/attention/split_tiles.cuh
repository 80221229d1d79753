// Attention's two products in FP32, by tensor cores that take only TF32's 11 bits. Each factor is split into two such
// pieces, and three products stand for one: the lesson split_precision shows why that is as accurate as FP32.
#pragma once

#include "fragments.cuh"

template <int N>
struct Pieces {
    unsigned large[N], small[N];

    // The large piece is rounded to the nearest. The tensor core cuts the small one short by itself.
    __device__ __forceinline__ Pieces(const unsigned* bits) {
        for (int i = 0; i < N; i++) {
            large[i] = (bits[i] + 0x1000) & ~0x1fffu;
            small[i] = __float_as_uint(__uint_as_float(bits[i]) - __uint_as_float(large[i]));
        }
    }
};

// The small terms come first, before a large total can swallow them.
__device__ __forceinline__ void add_product(float* sums, const Pieces<4>& left, const Pieces<2>& right) {
    mma(Tf32{}, sums, left.small, right.large);
    mma(Tf32{}, sums, left.large, right.small);
    mma(Tf32{}, sums, left.large, right.large);
}

// A lane's sums are columns 2t and 2t + 1, where this operand wants t and t + 4. The order of a sum is free, so they
// stay where they are, and `add_weighted` takes its rows in the same order.
template <int STEPS>
__device__ __forceinline__ void round_pairs(unsigned (&operand)[STEPS][4], const float (&sums)[4 * STEPS]) {
#pragma unroll
    for (int i = 0; i < 4 * STEPS; i++) operand[i / 4][i % 2 * 2 + i / 2 % 2] = __float_as_uint(sums[i]);
}

// dots = own · passingᵀ
template <int ROWS>
__device__ __forceinline__ void dot_products(float (&dots)[ROWS / 2], const Operand<HEAD>& own, Tile<ROWS>& passing) {
    const unsigned lane = threadIdx.x % WARP_SIZE;
    for (int i = 0; i < ROWS / 2; i++) dots[i] = 0;
#pragma unroll
    for (int step = 0; step < HEAD / 8; step++) {
        const char* mine = passing.at(lane / 16 * 8 + lane % 8, step * STEP_BYTES + lane / 8 % 2 * 16);
        const Pieces<4> left(own[step]);
#pragma unroll
        for (int row = 0; row < ROWS; row += 16) {
            unsigned right[4];
            load_matrices(right, mine + row * TILE_BYTES);
            add_product(&dots[row / 2], left, &right[0]);
            add_product(&dots[row / 2 + 4], left, &right[2]);
        }
    }
}

// sums += weights · passing. ldmatrix transposes only 16 bits, so each lane loads its own floats.
template <int ROWS>
__device__ __forceinline__ void add_weighted(float (&sums)[HEAD / 2], const Operand<ROWS>& weights,
                                             Tile<ROWS>& passing) {
    constexpr int AT_ONCE = 32;
    const unsigned lane = threadIdx.x % WARP_SIZE;
#pragma unroll
    for (int left = 0; left < HEAD; left += AT_ONCE) {
        // Tensor cores cut their sums off, which over thousands of keys would add up. So each tile's start from zero.
        float of_tile[AT_ONCE / 2] = {};
#pragma unroll
        for (int row = 0; row < ROWS; row += 8) {
            const Pieces<4> own(weights[row / 8]);
#pragma unroll
            for (int x = 0; x < AT_ONCE; x += 8) {
                const auto bits_of = [&](int down) {
                    const char* mine = passing.at(lane % 4 * 2 + down, (left + x + lane / 4) * sizeof(float));
                    return *reinterpret_cast<const unsigned*>(mine + row * TILE_BYTES);
                };
                const unsigned right[2] = {bits_of(0), bits_of(1)};
                add_product(&of_tile[x / 2], own, right);
            }
        }
        for (int i = 0; i < AT_ONCE / 2; i++) sums[left / 2 + i] += of_tile[i];
    }
}
