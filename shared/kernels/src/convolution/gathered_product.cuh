// A tile of C = A · B, where A and B are gathered from other arrays on their way into shared memory. From there on it
// is tiled_matmul's scheme: a ring of stages that cp.async fills, and a square of sums in each thread's registers.
//
// A `Product` says where everything is:
//
//     rows, cols, first, end            C's shape, and the range of the depth to sum over
//     a, a_row(i) + a_depth(d)          A's elements
//     b, b_depth(d) + b_col(j)          B's elements, which are zero unless b_holds(that place)
//     B_RUNS_DOWN                       whether B's neighbours in memory lie along the depth, as A's do
//     c_col(j), store(i, place, sum)    what becomes of a sum
#pragma once

#include "places.cuh"
#include "tile.cuh"

// One thread's share of copying an operand's tiles: one step of the depth, in a few of the WIDTH rows or columns. Those
// are the same for every tile, so their places are worked out once. Lanes take neighbours in memory.
template <int WIDTH, bool RUNS_DOWN>
struct Gather {
    static constexpr int APART = Tile::THREADS / TILE_DEPTH, COUNT = WIDTH / APART;
    // The padding puts the 32 values that a warp writes in 32 banks.
    using Shared = float[TILE_DEPTH][WIDTH + (RUNS_DOWN ? 4 : APART % 32)];

    const int y = RUNS_DOWN ? threadIdx.x % TILE_DEPTH : threadIdx.x / APART;
    const int x = RUNS_DOWN ? threadIdx.x / TILE_DEPTH : threadIdx.x % APART;
    Place places[COUNT];

    // Those past the edge repeat the last one. Their sums are never stored.
    template <class PlaceOf>
    __device__ Gather(int first, int count, PlaceOf place_of) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) places[i] = place_of(min(first + x + i * APART, count - 1));
    }

    template <class Holds>
    __device__ void start(Shared& tile, const float* array, Place step, Holds holds) const {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const Place place = places[i] + step;
            copy_async<4>(&tile[y][x + i * APART], array + place.offset, holds(place));
        }
    }
};

// Tiles are numbered down each column of C, then across.
template <class Product>
__device__ __forceinline__ void multiply_tile(const Product& p, int tile) {
    const int down = divide_up(p.rows, TILE_ROWS), row0 = tile % down * TILE_ROWS, col0 = tile / down * TILE_COLS;
    using GatherA = Gather<TILE_ROWS, true>;
    using GatherB = Gather<TILE_COLS, Product::B_RUNS_DOWN>;
    const GatherA a(row0, p.rows, [&](int row) { return p.a_row(row); });
    const GatherB b(col0, p.cols, [&](int col) { return p.b_col(col); });

    struct alignas(16) Stage {
        typename GatherA::Shared a;
        typename GatherB::Shared b;
    };
    __shared__ Stage ring[STAGES];
    auto start_copies = [&](int stage, int depth) {
        const int in_a = depth + a.y, in_b = depth + b.y;
        a.start(ring[stage].a, p.a, p.a_depth(in_a), [&](Place) { return in_a < p.end; });
        b.start(ring[stage].b, p.b, p.b_depth(in_b), [&](Place place) { return (in_b < p.end) & p.b_holds(place); });
        commit_copies();
    };
    for (int stage = 0; stage < STAGES - 1; stage++) start_copies(stage, p.first + stage * TILE_DEPTH);

    // A thread's sums are squares of 4 x 4, laid out as in tiled_matmul.
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int y = warp / (TILE_COLS / Tile::WARP_N) * Tile::WARP_M + (lane / 16 * 2 + lane % 2) * 4;
    const int x = warp % (TILE_COLS / Tile::WARP_N) * Tile::WARP_N + lane / 2 % Tile::LANES_N * 4;
    float sums[SIDE][SIDE] = {};
    int reading = 0, spare = STAGES - 1;
#pragma unroll 1
    for (int depth = p.first; depth < p.end; depth += TILE_DEPTH) {
        wait_for_copies<STAGES - 2>();
        __syncthreads();  // These tiles have landed, and everyone has read the last, whose stage is filled next.
#pragma unroll
        for (int step = 0; step < TILE_DEPTH; step++) {
            float a_values[SIDE], b_values[SIDE];
            for (int i = 0; i < SIDE; i += 4) {
                read4(a_values + i, &ring[reading].a[step][y + i * Tile::LANES_M]);
                read4(b_values + i, &ring[reading].b[step][x + i * Tile::LANES_N]);
            }
            if (step == 0) start_copies(spare, depth + (STAGES - 1) * TILE_DEPTH);
            Tile::add_products(sums, a_values, b_values);
        }
        spare = reading;
        reading = reading == STAGES - 1 ? 0 : reading + 1;
    }
    wait_for_copies();  // The copies past the end bring only zeros, but must not outlive the block.

#pragma unroll
    for (int j = 0; j < SIDE; j++) {
        const int col = col0 + x + j / 4 * 4 * Tile::LANES_N + j % 4;
        const Place place = p.c_col(col);
#pragma unroll
        for (int i = 0; i < SIDE; i++) {
            const int row = row0 + y + i / 4 * 4 * Tile::LANES_M + i % 4;
            if (row < p.rows && col < p.cols) p.store(row, place, sums[i][j]);
        }
    }
}
