// Moves a head's rows by TMA. The maps have four dimensions (byte, token, head, sequence), so a box that runs past the
// last token reads zeros, and not the next head.
#pragma once

#include "fragments.cuh"
#include "wgmma.cuh"

// A box is one panel wide. Those that are loaded have this many rows, and those that are stored have a warp's.
constexpr int BOX_ROWS = 64;

// Starts to load the head's rows from `first`. Their bytes count towards `landed`. The array has one head for
// each `group`.
template <int ROWS>
__device__ __forceinline__ void load_tile(Tile<ROWS>& tile, const TensorMap& map, const Problem& p, int head, int first,
                                          Barrier& landed, int group = 1) {
#pragma unroll
    for (int row = 0; row < ROWS; row += BOX_ROWS) {
#pragma unroll
        for (int byte = 0; byte < ROW_BYTES; byte += TILE_BYTES) {
            load_box(tile.at(row, byte), map, head / p.heads, head % p.heads / group, first + row, byte, landed);
        }
    }
}

// Puts the warp's 16 rows into a tile, from row0, where TMA and wgmma can read them.
template <int ROWS, int BYTES, int STEPS>
__device__ __forceinline__ void put_rows(Tile<ROWS, BYTES>& tile, int row0, const unsigned (&rounded)[STEPS][4]) {
#pragma unroll
    for (int step = 0; step < STEPS; step++) store_matrices(tile.operand(row0, step), rounded[step]);
    publish_to_tma();
}

// Starts to store the warp's sums as the head's rows from `first` + y, by way of the tile's rows from y.
template <int ROWS>
__device__ __forceinline__ void store_through(Tile<ROWS>& tile, int y, const float (&sums)[HEAD / 2],
                                              const TensorMap& map, const Problem& p, int head, int first,
                                              int group = 1) {
    Operand<HEAD> rounded;
    round_pairs(rounded, sums);
    wait_for_stores<0>();
    __syncwarp();  // Lane 0 has seen the last store from these rows finish.
    put_rows(tile, y, rounded);
    __syncwarp();  // The rows are full.
    if (threadIdx.x % WARP_SIZE != 0) return;
#pragma unroll
    for (int byte = 0; byte < ROW_BYTES; byte += TILE_BYTES) {
        add_store(map, head / p.heads, head % p.heads / group, first + y, byte, tile.at(y, byte));
    }
    commit_stores();
}

struct ForwardMaps {
    TensorMap q, k, v, out;
};
