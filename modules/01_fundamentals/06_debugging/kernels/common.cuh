#pragma once

constexpr unsigned THREADS = 128;
constexpr unsigned ALL_LANES = 0xffffffff;

__device__ inline unsigned global_index() { return blockIdx.x * THREADS + threadIdx.x; }

// x[i], or zero past the end.
__device__ inline unsigned value_at(const unsigned* x, unsigned i, unsigned n) { return i < n ? x[i] : 0; }

// Adds up a tile of THREADS values.
__device__ inline unsigned add_up(const unsigned* tile) {
    unsigned total = 0;
    for (unsigned i = 0; i < THREADS; ++i) total += tile[i];
    return total;
}
