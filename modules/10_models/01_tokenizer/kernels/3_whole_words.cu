// Most pieces end as one token, and one look-up in a table of those can replace all of their merges. The table is made
// from the vocabulary alone, and learns nothing from the text.
//
// Launch: any number of blocks of 256 threads.

#include "piece.cuh"

extern "C" __global__ void whole_words(Tables tables, Job job) {
    const int pieces = *job.pieces;
    for (int index = thread_in_grid(); index < pieces; index += threads_in_grid()) {
        const Piece piece(job, index);
        if (!look_up(tables, job, piece) && !put_off(job, piece)) merge_alone(tables, job, piece);
    }
}
