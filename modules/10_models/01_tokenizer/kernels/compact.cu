// Two stream compactions: of start bits into a list of pieces, and of the pieces' ids into one array. Each counts by
// groups of 32, has the library scan the counts, and then knows where every group goes.

#include "job.cuh"

// Launch: a thread for each word of start_bits.
extern "C" __global__ void count_starts(Job job, unsigned* counts) {
    const int word = thread_in_grid(), words = (job.bytes + WARP_SIZE - 1) / WARP_SIZE;
    if (word < words) counts[word] = __popc(job.start_bits[word]);
}

// The warp takes its 32 words in turn, with a lane for each bit, so that neighbouring lanes write neighbouring starts.
//
// Launch: a thread for each word of start_bits.
extern "C" __global__ void list_starts(Job job, const unsigned* offsets) {
    const int word = thread_in_grid(), words = (job.bytes + WARP_SIZE - 1) / WARP_SIZE;
    if (word == 0) job.starts[*job.pieces] = job.bytes;
    if (word - lane() >= words) return;
    const unsigned own_bits = word < words ? job.start_bits[word] : 0;
    unsigned offset = offsets[word - lane()];
    for (int turn = 0; turn < WARP_SIZE; ++turn) {
        const unsigned bits = __shfl_sync(ALL_LANES, own_bits, turn);
        if (bits >> lane() & 1) job.starts[offset + lanes_before(bits)] = (word - lane() + turn) * WARP_SIZE + lane();
        offset += __popc(bits);
    }
}

__device__ unsigned outcome_of(const Job& job, int piece, int pieces) {
    return piece < pieces ? job.outcomes[piece] : SEVERAL;
}

__device__ unsigned ids_in(unsigned outcome) { return outcome & SEVERAL ? outcome - SEVERAL : 1; }

// Launch: any number of blocks. `counts` starts as zeros.
extern "C" __global__ void count_ids(Job job, unsigned* counts) {
    const int pieces = *job.pieces;
    for (int piece = thread_in_grid(); piece - lane() < pieces; piece += threads_in_grid()) {
        const unsigned count = warp_sum(ids_in(outcome_of(job, piece, pieces)));
        if (lane() == 0) counts[piece / WARP_SIZE] = count;
    }
}

// Launch: any number of blocks. `ids` has room for `room`.
extern "C" __global__ void gather_ids(Job job, const unsigned* offsets, unsigned* ids, unsigned room) {
    const int pieces = *job.pieces;
    for (int piece = thread_in_grid(); piece - lane() < pieces; piece += threads_in_grid()) {
        const unsigned outcome = outcome_of(job, piece, pieces), count = ids_in(outcome);
        unsigned up_to_here = count;
        for (int distance = 1; distance < WARP_SIZE; distance *= 2) {
            const unsigned earlier = __shfl_up_sync(ALL_LANES, up_to_here, distance);
            if (lane() >= distance) up_to_here += earlier;
        }
        const unsigned offset = offsets[piece / WARP_SIZE] + up_to_here - count;
        if (offset + count > room) continue;
        if (outcome & SEVERAL) {
            for (unsigned i = 0; i < count; ++i) ids[offset + i] = job.tokens[job.starts[piece] + i];
        } else {
            ids[offset] = outcome;
        }
    }
}
