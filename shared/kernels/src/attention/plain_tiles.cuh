// Attention's two products on CUDA cores. Each warp owns a few rows, and 32 other rows at a time pass by it.
// In a dot product a lane takes one passing row. In a weighted sum it takes a share of the columns.
#pragma once

#include "attention.cuh"
#include "warp.cuh"

// With six rows a warp, the backward pass's four tiles fit the 64 KiB of a T4. Three fit the 48 KiB of older GPUs.
constexpr int OWN = __CUDA_ARCH__ >= 700 ? 6 : 3;
constexpr int WARPS = 4, BLOCK_ROWS = WARPS * OWN, PASSING = WARP_SIZE, SHARE = HEAD / WARP_SIZE;

// The padding puts the same column of neighbouring rows in different banks.
struct alignas(16) Row {
    float at[HEAD + 4];
};

// The whole block calls this. Rows past the end become zeros.
template <int ROWS>
__device__ __forceinline__ void load_tile(Row (&tile)[ROWS], Rows<const Float> from, int first) {
    for (int i = threadIdx.x * 4; i < ROWS * HEAD; i += WARPS * WARP_SIZE * 4) {
        float values[4] = {};
        if (first + i / HEAD < from.count) load_pack(values, from[first + i / HEAD] + i % HEAD);
        store_pack(&tile[i / HEAD].at[i % HEAD], values);
    }
}

// dots[r] is the warp's row r times the lane's passing row.
__device__ __forceinline__ void dot_products(float (&dots)[OWN], const Row (&own)[BLOCK_ROWS],
                                             const Row (&passing)[PASSING]) {
    for (int r = 0; r < OWN; r++) dots[r] = 0;
#pragma unroll 4
    for (int d = 0; d < HEAD; d += 4) {
        float a[4], b[4];
        load_pack(b, &passing[threadIdx.x % WARP_SIZE].at[d]);
        for (int r = 0; r < OWN; r++) {
            load_pack(a, &own[threadIdx.x / WARP_SIZE * OWN + r].at[d]);
            for (int i = 0; i < 4; i++) dots[r] += a[i] * b[i];
        }
    }
}

// Adds the passing rows to the warp's sums. Lane j holds the weights of row j.
__device__ __forceinline__ void add_weighted(float (&sums)[OWN][SHARE], const float (&weights)[OWN],
                                             const Row (&passing)[PASSING]) {
#pragma unroll 4
    for (int j = 0; j < PASSING; j++) {
        float values[SHARE];
        load_pack(values, &passing[j].at[threadIdx.x % WARP_SIZE * SHARE]);
        for (int r = 0; r < OWN; r++) {
            const float weight = __shfl_sync(ALL_LANES, weights[r], j);
            for (int i = 0; i < SHARE; i++) sums[r][i] += weight * values[i];
        }
    }
}

__device__ __forceinline__ void store_row(Rows<Float> to, int row, float (&sums)[SHARE], float factor) {
    for (int i = 0; i < SHARE; i++) sums[i] *= factor;
    if (row < to.count) store_pack(to[row] + threadIdx.x % WARP_SIZE * SHARE, sums);
}
