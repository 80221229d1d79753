// The softmax on a tensor core's sums, where they lie. mma.sync and wgmma both give a warp 16 rows, as blocks of 16 x 8
// side by side. A lane has two neighbours in each block's upper half and two in its lower, so four lanes share a row:
//
//                 columns  0 1   2 3   4 5   6 7 |  8 9  ...
//     row 0      lane       0     1     2     3  |   0           sums[0], sums[1] | sums[4], sums[5]
//     row 1                 4     5     6     7  |   4
//     row 8                 0     1     2     3  |   0           sums[2], sums[3] | sums[6], sums[7]
//
// Rounded in pairs, that is also how they take their left operand. So scores become weights without leaving registers.
#pragma once

#include "attention.cuh"
#include "mma_loop.cuh"
#include "warp.cuh"

constexpr int WARP_ROWS = 16, ROW_BYTES = HEAD * sizeof(Float);

// Whether sums[i] is in the lane's upper row (0) or its lower (1), and where it is in the warp's rows.
__device__ __forceinline__ int half_of(int i) { return i / 2 % 2; }
__device__ __forceinline__ int row_of_half(int half) { return half * 8 + threadIdx.x % WARP_SIZE / 4; }
__device__ __forceinline__ int column_of(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }

// Rows in shared memory, cut into swizzled panels that are 128 bytes wide.
template <int ROWS, int BYTES = ROW_BYTES>
struct alignas(1024) Tile {
    static constexpr int PANEL = ROWS * TILE_BYTES;
    char bytes[ROWS * BYTES];

    __device__ char* at(int row, int byte) {
        return bytes + byte / TILE_BYTES * PANEL + swizzled(row, byte % TILE_BYTES);
    }

    // Where a lane points, for a warp to move the 16 x 16 elements at (row0, 16 * step) as a left operand.
    __device__ char* operand(int row0, int step) {
        const unsigned lane = threadIdx.x % WARP_SIZE;
        return at(row0 + lane % 16, step * STEP_BYTES + lane / 16 * 16);
    }
};

// COLUMNS of the warp's rows as a left operand, in steps of 32 bytes.
template <int COLUMNS>
using Operand = unsigned[COLUMNS * sizeof(Float) / STEP_BYTES][4];

template <int ROWS>
__device__ __forceinline__ void load_operand(Operand<HEAD>& operand, Tile<ROWS>& tile, int row0) {
#pragma unroll
    for (int step = 0; step < ROW_BYTES / STEP_BYTES; step++) load_matrices(operand[step], tile.operand(row0, step));
}

template <int STEPS>
__device__ __forceinline__ void round_pairs(unsigned (&operand)[STEPS][4], const float (&sums)[8 * STEPS]) {
#pragma unroll
    for (int i = 0; i < 4 * STEPS; i++)
        RoundTo<Half>::round(Half{}, operand[i / 4][i % 4], sums[2 * i], sums[2 * i + 1]);
}

template <int COUNT>
__device__ __forceinline__ void scale_rows(float (&sums)[COUNT], const float (&factors)[2]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) sums[i] *= factors[half_of(i)];
}

// Writes the warp's rows straight from registers.
template <int COUNT>
__device__ __forceinline__ void store_rows(Rows<Float> to, int row0, const float (&sums)[COUNT], float factor = 1) {
#pragma unroll
    for (int i = 0; i < COUNT; i += 2) {
        const int row = row0 + row_of_half(half_of(i));
        if (row < to.count) store_pack(to[row] + column_of(i), {sums[i] * factor, sums[i + 1] * factor});
    }
}

// The online softmax of a warp's 16 queries.
struct WarpSoftmax {
    int head, query0;
    float slack;
    OnlineSoftmax rows[2];
    float shrink[2];  // What the sums so far must be multiplied by, before the newest weights add to them.

    __device__ WarpSoftmax(int head, int query0, float slack = 0) : head(head), query0(query0), slack(slack) {}

    // Turns the dot products with the keys from key0 into weights. Only a tile `at_edge` holds keys that are past the
    // end or in a query's future. With no mask, scaling and subtracting the base are one multiply-add.
    template <int COUNT>
    __device__ __forceinline__ void weigh(float (&dots)[COUNT], const Problem& p, int key0, bool at_edge) {
        float factor = p.scale * LOG2_E;
        if (p.mask) {
            // With no branch around them, these loads can all be in flight at once.
            const float* mask = p.mask_of(head);
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                const int key = key0 + column_of(i);
                dots[i] = fmaf(dots[i], factor, mask[at_edge ? min(key, p.keys - 1) : key] * LOG2_E);
            }
            factor = 1;
        }
        // An offset moves the diagonal off the tiles' corners, so that it may cross one more of them.
        if (at_edge || (OFFSET && key0 + 2 * COUNT > p.keys_seen_by(query0 + 1))) {
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                const int seen = p.keys_seen_by(query0 + row_of_half(half_of(i)) + 1);
                // With an offset this is in the main loop, which has no registers to keep each column's number in.
                const bool is_hidden =
                    OFFSET ? i / 4 * 8 + i % 2 >= seen - key0 - column_of(0) : column_of(i) >= seen - key0;
                if (is_hidden) dots[i] = -infinity();
            }
        }
        float greatest[2] = {dots[0], dots[2]};
#pragma unroll
        for (int i = 0; i < COUNT; i++) greatest[half_of(i)] = fmaxf(greatest[half_of(i)], dots[i]);
#pragma unroll
        for (int half = 0; half < 2; half++) {
            for (int lane = 1; lane < 4; lane *= 2)
                greatest[half] = fmaxf(greatest[half], __shfl_xor_sync(ALL_LANES, greatest[half], lane));
            shrink[half] = rows[half].rise_to(greatest[half] * factor, slack);
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            dots[i] = fast_exp2(fmaf(dots[i], factor, -rows[half_of(i)].base()));
            rows[half_of(i)].sum += dots[i];
        }
    }

    // Divides the weighted sums by the sums of the weights, and saves those for the backward pass.
    __device__ __forceinline__ void finish(float (&sums)[HEAD / 2], const Problem& p, float* log_sum_exp) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            for (int lane = 1; lane < 4; lane *= 2) rows[half].sum += __shfl_xor_sync(ALL_LANES, rows[half].sum, lane);
            const int query = query0 + row_of_half(half);
            if (threadIdx.x % 4 == 0 && query < p.queries) {
                log_sum_exp[size_t(head) * p.queries + query] = rows[half].log_sum_exp();
            }
        }
        scale_rows(sums, {rows[0].normaliser(), rows[1].normaliser()});
    }
};
