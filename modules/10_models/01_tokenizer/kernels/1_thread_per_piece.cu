// Pieces are independent, so each thread merges one. But a warp takes as long as its longest piece, and the lanes with
// "," or " a" wait for the one with " congregation".
//
// Launch: any number of blocks of 256 threads.

#include "piece.cuh"

extern "C" __global__ void thread_per_piece(Tables tables, Job job) {
    const int pieces = *job.pieces;
    for (int index = thread_in_grid(); index < pieces; index += threads_in_grid()) {
        const Piece piece(job, index);
        if (must_look_up(tables, job, piece) && look_up(tables, job, piece)) continue;
        if (!put_off(job, piece)) merge_alone(tables, job, piece);
    }
}
