// Attention's two products by mma.sync. A block is four warps, and each owns 16 rows.
#pragma once

#include "fragments.cuh"

constexpr int THREADS = 128, BLOCK_ROWS = THREADS / WARP_SIZE * WARP_ROWS;

// The whole block calls this. Rows past the end arrive as zeros.
template <int ROWS>
__device__ __forceinline__ void start_copy(Tile<ROWS>& tile, Rows<const Float> from, int first) {
    constexpr int IN_A_ROW = ROW_BYTES / 16;
    const int y = threadIdx.x / IN_A_ROW, byte = threadIdx.x % IN_A_ROW * 16;
#pragma unroll
    for (int down = 0; down < ROWS; down += THREADS / IN_A_ROW) {
        const int row = first + y + down;
        char* to = tile.at(y + down % 8, byte) + down / 8 * 8 * TILE_BYTES;  // The swizzle repeats every 8 rows.
        copy_async<16>(to, from[row] + byte / sizeof(Float), row < from.count);
    }
}

#if FLOAT == 0
#include "split_tiles.cuh"
#else

// dots = own · passingᵀ
template <int ROWS>
__device__ __forceinline__ void dot_products(float (&dots)[ROWS / 2], const Operand<HEAD>& own, Tile<ROWS>& passing) {
    const unsigned lane = threadIdx.x % WARP_SIZE;
    for (int i = 0; i < ROWS / 2; i++) dots[i] = 0;
#pragma unroll
    for (int step = 0; step < HEAD / 16; step++) {
        const char* mine = passing.at(lane / 16 * 8 + lane % 8, step * STEP_BYTES + lane / 8 % 2 * 16);
#pragma unroll
        for (int row = 0; row < ROWS; row += 16) {
            unsigned right[4];
            load_matrices(right, mine + row * TILE_BYTES);
            mma(Half{}, &dots[row / 2], own[step], &right[0]);
            mma(Half{}, &dots[row / 2 + 4], own[step], &right[2]);
        }
    }
}

// sums += weights · passing. This sum runs down the tile and not along it, so ldmatrix transposes what it reads.
template <int ROWS>
__device__ __forceinline__ void add_weighted(float (&sums)[HEAD / 2], const Operand<ROWS>& weights,
                                             Tile<ROWS>& passing) {
#pragma unroll
    for (int row = 0; row < ROWS; row += 16) {
#pragma unroll
        for (int step = 0; step < HEAD / 16; step++) {
            unsigned right[4];
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(right[0]), "=r"(right[1]), "=r"(right[2]), "=r"(right[3])
                         : "r"(unsigned(__cvta_generic_to_shared(passing.operand(0, step) + row * TILE_BYTES)))
                         : "memory");
            mma(Half{}, &sums[8 * step], weights[row / 16], &right[0]);
            mma(Half{}, &sums[8 * step + 4], weights[row / 16], &right[2]);
        }
    }
}

#endif
