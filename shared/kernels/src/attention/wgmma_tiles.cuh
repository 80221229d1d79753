// Attention's products by wgmma. They run in the background, in the order in which they were started.
#pragma once

#include "fragments.cuh"
#include "wgmma.cuh"

// The matrix product sums along the rows of both tiles. Attention also sums DOWN their columns.
template <bool DOWN, int COUNT>
__device__ __forceinline__ void multiply(float (&sums)[COUNT], unsigned long long a, unsigned long long b, int add) {
    wgmma<DOWN, DOWN>(Half{}, sums, a, b, add);
}

// Describes the part of a tile that starts at (row, byte); the row is a multiple of 8.
template <int ROWS, int BYTES>
__device__ __forceinline__ unsigned long long describe(const Tile<ROWS, BYTES>& tile, int row, int byte) {
    constexpr int PANEL = ROWS * TILE_BYTES;
    const unsigned offset = unsigned(byte / TILE_BYTES * PANEL + row * TILE_BYTES + byte % TILE_BYTES) / 16;
    const unsigned long long corner = describe_panels(tile.bytes, PANEL);
    return corner >> 32 << 32 | unsigned(corner) + offset;
}

// dots = (64 rows of own, from row0) · passingᵀ
template <int OWN, int ROWS>
__device__ __forceinline__ void start_dots(float (&dots)[ROWS / 2], const Tile<OWN>& own, int row0,
                                           const Tile<ROWS>& passing) {
    start_steps<HEAD / 16>([&](int step) {
        multiply<false>(dots, describe(own, row0, step * STEP_BYTES), describe(passing, 0, step * STEP_BYTES),
                        step > 0);
    });
}

template <int ROWS>
__device__ __forceinline__ void start_dots(float (&dots)[ROWS / 2], const Operand<HEAD>& own,
                                           const Tile<ROWS>& passing) {
    start_steps<HEAD / 16>(
        [&](int step) { wgmma(Half{}, dots, own[step], describe(passing, 0, step * STEP_BYTES), step > 0); });
}

// sums += weights · passing
template <int ROWS>
__device__ __forceinline__ void start_weighted(float (&sums)[HEAD / 2], Operand<ROWS>& weights,
                                               const Tile<ROWS>& passing) {
    pin(sums);
    pin(weights);
    start_steps<ROWS / 16>(
        [&](int step) { wgmma<true>(Half{}, sums, weights[step], describe(passing, 16 * step, 0), true); });
}

// Waits for the product that makes `sums`, after which LATER others were started.
template <int LATER = 0, int COUNT>
__device__ __forceinline__ void wait_for(float (&sums)[COUNT]) {
    wait_for_products<LATER>(sums);
}
