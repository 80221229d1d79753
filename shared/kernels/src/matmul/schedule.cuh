// Deals the work out to blocks. C is cut into tiles, and a tile's sum over k into steps. A job is one whole tile or,
// for the tiles that would leave multiprocessors idle, an equal share of their steps:
//
//     tiles        | 0     | 1     | 2     | 3     | 4     | 5     |      on four multiprocessors
//     whole        | job 0 | job 1 | job 2 | job 3 | job 4 | job 5 |      two waves, the second half empty
//     split-K      | job 0 | job 1 | job 2 | job 3 | 4 | 6 | 5 | 7 |      each of the last tiles in equal parts
//
// Stream-K is the same with any number of sharers, so that a share may run on from one tile into the next:
//
//     tiles        | 0       | 1       | 2       |
//     stream-K     | job 0 | job 1 | job 2 | job 3 |
//
// A block parks the sums of each piece of a shared tile in scratch memory, and fix_up.cu adds them in a fixed order. No
// block waits for another and nothing is added atomically, so the result is the same in every run.
#pragma once

#include "dependent_launch.cuh"

// The steps of one tile that one job does.
struct Piece {
    int matrix, row0, col0;
    int first_step, steps;
    float* parking;  // For the tile's corner. Null if the piece is the whole tile.
};

struct Schedule {
    int rows, cols;               // Of a tile, which with clusters is a whole cluster's.
    unsigned down, across, band;  // Tiles in one matrix, and see `tile`.
    unsigned steps;               // Of a tile.
    unsigned whole, shared;       // Tiles of each kind.
    unsigned sharers;             // Jobs that share the latter: no fewer than those, and no more than their steps.
    float* parked;

    __device__ unsigned jobs() const { return whole + sharers; }

    // Tiles are numbered down bands of a few rows. Those that run at the same time then form a square, and share both A
    // and B in the L2 cache.
    __device__ Piece tile(unsigned number) const {
        const unsigned matrix = number / (down * across), in_matrix = number % (down * across);
        const unsigned top = in_matrix / (band * across) * band, in_band = in_matrix - top * across;
        const unsigned height = min(band, down - top);
        return {int(matrix), int(top + in_band % height) * rows, int(in_band / height) * cols, 0, int(steps), nullptr};
    }

    // The steps of all shared tiles are counted in one row. This is a sharer's first, and the sharer of a step. The
    // host keeps these products within 32 bits: a wider division is a call, after which the compiler no longer knows
    // that a warp's lanes agree.
    __device__ unsigned start_of(unsigned sharer) const { return sharer * shared * steps / sharers; }
    __device__ unsigned sharer_of(unsigned step) const { return ((step + 1) * sharers - 1) / (shared * steps); }

    // From one piece to the next the sharer grows, or the tile, or both. So their sum tells all pieces apart.
    __device__ float* parking(unsigned sharer, unsigned shared_tile) const {
        return parked + size_t(sharer + shared_tile) * rows * cols;
    }

    // Calls work(piece) for the job's one or two pieces.
    template <class Work>
    __device__ __forceinline__ void for_each_piece(unsigned job, Work work) const {
        unsigned number = job, first = 0, left = steps, sharer = job - whole;
        if (job >= whole) {
            // In split-K, neighbouring jobs take the same part of different tiles, so that they read the same data.
            const unsigned parts = sharers / shared;
            if (parts * shared == sharers) sharer = sharer % shared * parts + sharer / shared;
            const unsigned start = start_of(sharer);
            number = whole + start / steps, first = start % steps, left = start_of(sharer + 1) - start;
        }
#pragma unroll 1
        do {
            Piece piece = tile(number);
            piece.first_step = first, piece.steps = min(left, steps - first);
            if (job >= whole) piece.parking = parking(sharer, number - whole);
            work(piece);
            number++, first = 0, left -= piece.steps;
        } while (left > 0);
    }
};
