// tiled_matmul's last rung, with hooks for what each variant changes. The host picks the tile with LARGE.
//
// Launch: a row of blocks, one for each tile of C: 256 threads for 128 x 256 if LARGE, or else 128 threads for 64 x
// 128.
#pragma once

#define PIPELINE_ONLY
#include "8_pipelined.cu"

#if LARGE
using Loop = Large;
constexpr int TILE_ROWS = 128, TILE_COLS = 256;
#else
using Loop = Medium;
constexpr int TILE_ROWS = 64, TILE_COLS = 128;
#endif

// Which tile a block computes. Blocks go along a row of tiles, then down a matrix, then on to the next matrix.
struct Place {
    int matrix, row0, col0;

    __device__ Place(unsigned block, int m, int n) {
        const unsigned down = (m + TILE_ROWS - 1) / TILE_ROWS, across = (n + TILE_COLS - 1) / TILE_COLS;
        matrix = block / across / down, row0 = block / across % down * TILE_ROWS, col0 = block % across * TILE_COLS;
    }
};

// Unlike fmaxf, this lets a NaN through, so that a fault upstream still shows.
__device__ __forceinline__ float relu(float x) { return x < 0.0f ? 0.0f : x; }
