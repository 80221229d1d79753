// Reads a 16-bit array that the epilogue needs, such as a residual, in the order of a warp's 16 rows of sums.
//
// A thread's sums come in pairs, and the four threads of a row have every fourth pair. Loaded that way, a warp's access
// would get only 16 bytes from each of eight cache lines, and the cache takes a cycle for each line. So each thread
// loads four pairs at once, and the four of them swap. That makes a strip of 32 columns.
#pragma once

#include "matrix.cuh"
#include "warp.cuh"

class Strips {
    static constexpr int WIDTH = 32, COUNT = (TILE_N + WIDTH - 1) / WIDTH;
    // The strips that are in flight at any time, as registers allow. The first ones arrive during the product.
    static constexpr int AHEAD = TILE_M > 128 ? 2 : 3;

    // In this thread's upper row, and in the one 8 below.
    const uint4* next[2];
    bool has_row[2];
    int columns_left, pairs_taken = 0;
    uint4 loaded[COUNT][2];

    __device__ __forceinline__ void load(int strip) {
        for (int half = 0; half < 2 && strip < COUNT; half++) {
            const bool is_inside = BY_STRIPS && has_row[half] && strip * WIDTH < columns_left;
            loaded[strip][half] = is_inside ? next[half][4 * strip] : uint4{};
        }
    }

    // Of two words, a thread keeps one, and trades the other with the thread at this distance.
    static __device__ __forceinline__ void trade(unsigned& lower, unsigned& upper, int distance) {
        const bool keeps_upper = threadIdx.x & distance;
        const unsigned received = __shfl_xor_sync(ALL_LANES, keeps_upper ? lower : upper, distance);
        lower = keeps_upper ? received : lower, upper = keeps_upper ? upper : received;
    }

   public:
    // For the rows from `row0` and the columns from `col0` of an m x n matrix. Its rows are whole packs of 16 bytes.
    __device__ __forceinline__ Strips(const Matrices<OUT>& array, int matrix, int row0, int col0, int m, int n) {
        const int lane = threadIdx.x % WARP_SIZE, x = lane % 4 * 8;
        columns_left = min(n - col0, TILE_N) - x;
        for (int half = 0; half < 2; half++) {
            const int row = row0 + lane / 4 + 8 * half;
            next[half] = reinterpret_cast<const uint4*>(array.in_row(matrix, row, col0 + x)), has_row[half] = row < m;
        }
#pragma unroll
        for (int strip = 0; strip < AHEAD; strip++) load(strip);
    }

    // Those that go with the thread's next pair of sums. The whole warp calls it, in a loop that is unrolled.
    __device__ __forceinline__ void take(float (&values)[2]) {
        const int strip = pairs_taken / 8, word = pairs_taken % 8 / 2;
        uint4& pack = loaded[strip][pairs_taken % 2];
        if (pairs_taken % 8 == 0) load(strip + AHEAD);
        if (word == 0) {
            // A 4 x 4 transpose.
            trade(pack.x, pack.y, 1), trade(pack.z, pack.w, 1);
            trade(pack.x, pack.z, 2), trade(pack.y, pack.w, 2);
        }
        const Neighbours<OUT, 2> pair{{word == 0 ? pack.x : word == 1 ? pack.y : word == 2 ? pack.z : pack.w}};
        values[0] = pair[0], values[1] = pair[1];
        pairs_taken++;
    }
};
