// The part of a product that a block computes. The host chooses it to suit the layer, and sets TILE_ROWS, TILE_COLS,
// and SIDE: each thread has SIDE x SIDE sums.
#pragma once

#define PIPELINE_ONLY
#include "8_pipelined.cu"

constexpr int TILE_DEPTH = 8, STAGES = 3;
using Tile = Pipeline<TILE_ROWS, TILE_COLS, TILE_DEPTH, SIDE, SIDE, STAGES>;

// Room for 512 threads on a multiprocessor, so that one block's sums go out while another's are being made.
#define TILED_KERNEL extern "C" __global__ void __launch_bounds__(Tile::THREADS, 512 / Tile::THREADS)
