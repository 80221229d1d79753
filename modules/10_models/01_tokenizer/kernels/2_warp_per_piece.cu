// A warp merges one piece, with a lane for each byte. Tokens stay in registers, all pairs are looked up at once, and
// the next merge is one minimum over (rank, lane). A lane whose token is absorbed just leaves the mask `alive`.
//
// Launch: any number of blocks of 256 threads.

#include "piece.cuh"

__device__ void merge_together(const Tables& tables, const Job& job, Piece piece) {
    unsigned token = lane() < piece.length ? tables.byte_tokens[job.text[piece.start + lane()]] : NONE;
    unsigned alive = __ballot_sync(ALL_LANES, token != NONE);
    while (true) {
        const unsigned later = alive & (~1u << lane());
        const int neighbour = later ? __ffs(later) - 1 : lane();
        const unsigned right = __shfl_sync(ALL_LANES, token, neighbour);
        const unsigned rank = token != NONE && later ? rank_of(tables, token, right) : NONE;

        const unsigned least = warp_min(rank == NONE ? NONE : rank * WARP_SIZE + lane());
        if (least == NONE) break;
        const int winner = least % WARP_SIZE, absorbed = __shfl_sync(ALL_LANES, neighbour, winner);
        if (lane() == winner) token = tables.merged[rank];
        if (lane() == absorbed) token = NONE;
        alive &= ~(1u << absorbed);
    }

    const int count = __popc(alive);
    if (token != NONE) (count == 1 ? job.outcomes[piece.index] : job.tokens[piece.start + lanes_before(alive)]) = token;
    if (count != 1 && lane() == 0) job.outcomes[piece.index] = SEVERAL + count;
}

extern "C" __global__ void warp_per_piece(Tables tables, Job job) {
    const int pieces = *job.pieces;
    for (int index = thread_in_grid() / WARP_SIZE; index < pieces; index += threads_in_grid() / WARP_SIZE) {
        const Piece piece(job, index);
        const bool is_settled =
            lane() == 0 && ((must_look_up(tables, job, piece) && look_up(tables, job, piece)) || put_off(job, piece));
        if (!__any_sync(ALL_LANES, is_settled)) merge_together(tables, job, piece);
    }
}
