// Splits each float into PIECES narrow ones, x = x0 + x1 + ..., and lays them out so that one long product sums all the
// terms that matter. With two pieces, a row of A and a column of B become
//
//     [ a0 ... | a1 ... | a0 ... ]
//     [ b1 ... | b0 ... | b0 ... ]      and their product is a0·b1 + a1·b0 + a0·b0.
//
// The small terms come first, so that they are summed before a large total can swallow them.
//
// Launch: a row of blocks of 256 threads, one for each 64 x 64 tile of the operand.
#pragma once

#include "product.cuh"

// A piece is a float with only its top bits set. Those are all that BF16 stores, while TF32 takes a whole word.
#if BF16
using Piece = Bf16;
using Stored = unsigned short;
constexpr int DROPPED_BITS = 16;
#else
using Piece = Tf32;
using Stored = unsigned;
constexpr int DROPPED_BITS = 13;
#endif
constexpr int TERMS = PIECES * (PIECES + 1) / 2;

__device__ __forceinline__ float nearest_piece(float x) {
    constexpr unsigned KEPT = ~0u << DROPPED_BITS, HALF = 1u << (DROPPED_BITS - 1);
    const unsigned bits = __float_as_uint(x);
    if (isnan(x)) return __uint_as_float(KEPT);  // A NaN may have no bit set among those that are kept.
    const float rounded = __uint_as_float((bits + HALF) & KEPT);
    return isinf(rounded) ? __uint_as_float(bits & KEPT) : rounded;  // The largest floats must not round to infinity.
}

// Piece `number` of x. Each subtraction is exact.
__device__ __forceinline__ Stored piece_of(float x, int number) {
    for (int i = 0; i < number; i++) x -= nearest_piece(x);
    return __float_as_uint(nearest_piece(x)) >> (32 - 8 * sizeof(Stored));
}

// `lines` counts the rows of A or the columns of B. Each becomes a row of TERMS * padded_k pieces.
template <bool IS_B>
__device__ __forceinline__ void split(const float* from, Stored* to, int lines, int k, int padded_k) {
    constexpr int TILE = 64, THREADS = 256;
    __shared__ float tile[TILE][TILE + 1];  // By line, then k. It is what lets B be both read and written along rows.
    const int tiles_along_k = (padded_k + TILE - 1) / TILE;
    const int line0 = blockIdx.x / tiles_along_k * TILE, k0 = blockIdx.x % tiles_along_k * TILE;

#pragma unroll
    for (int i = 0; i < TILE * TILE / THREADS; i++) {
        const int slow = i * (THREADS / TILE) + threadIdx.x / TILE, fast = threadIdx.x % TILE;
        const int y = IS_B ? fast : slow, x = IS_B ? slow : fast;
        const size_t index = IS_B ? size_t(k0 + x) * lines + line0 + y : size_t(line0 + y) * k + k0 + x;
        tile[y][x] = line0 + y < lines && k0 + x < k ? from[index] : 0.0f;
    }
    __syncthreads();  // The tile is whole.

    const int x = threadIdx.x % (TILE / 2) * 2;
    for (int y = threadIdx.x / (TILE / 2); y < TILE && line0 + y < lines && k0 + x < padded_k;
         y += THREADS / (TILE / 2)) {
        const float left = tile[y][x], right = tile[y][x + 1];
        Stored* term = to + size_t(line0 + y) * TERMS * padded_k + k0 + x;
        // The product of pieces i and j is about as small as piece i + j.
#pragma unroll
        for (int order = PIECES - 1; order >= 0; order--) {
#pragma unroll
            for (int i = 0; i <= order; i++, term += padded_k) {
                // An infinity goes into the largest term alone. Times a small piece, it could be NaN or change its
                // sign.
                auto piece = [&](float value) {
                    return piece_of(order == 0 || isfinite(value) ? value : 0.0f, IS_B ? order - i : i);
                };
                *reinterpret_cast<Pair<Stored>*>(term) = {piece(left), piece(right)};
            }
        }
    }
}

extern "C" __global__ void split_a(const float* a, Stored* pieces, int m, int k, int padded_k) {
    split<false>(a, pieces, m, k, padded_k);
}

extern "C" __global__ void split_b(const float* b, Stored* pieces, int n, int k, int padded_k) {
    split<true>(b, pieces, n, k, padded_k);
}
