// If one piece in ten misses the table, nearly every warp still has a lane that must merge, and the others wait for
// it. So a block first looks up a whole tile of pieces, and queues the misses in shared memory. Then full warps merge
// those.
//
// Launch: any number of blocks of 256 threads.

#include "piece.cuh"

constexpr int TILE = 16 * THREADS;

extern "C" __global__ void queued(Tables tables, Job job) {
    __shared__ unsigned short misses[TILE];
    __shared__ int missed;

    const int pieces = *job.pieces;
    for (int first = blockIdx.x * TILE; first < pieces; first += gridDim.x * TILE) {
        if (threadIdx.x == 0) missed = 0;
        __syncthreads();  // The queue is empty.
        for (int i = threadIdx.x; i < min(TILE, pieces - first); i += THREADS) {
            const Piece piece(job, first + i);
            if (!look_up(tables, job, piece) && !put_off(job, piece)) misses[atomicAdd(&missed, 1)] = i;
        }
        __syncthreads();  // The queue is complete.
        for (int i = threadIdx.x; i < missed; i += THREADS) merge_alone(tables, job, Piece(job, first + misses[i]));
        __syncthreads();  // Nobody still reads it.
    }
}
