// The whole ring in one launch, as NCCL runs it. The array is cut into slices, and each slice has a ring of its own, so
// no link waits for a whole step to end elsewhere. Here a block is one such ring, and each of its warps plays a rank.
//
// Separate GPUs have no __syncthreads() between them. So a rank counts its finished steps in global memory, and the
// next one spins on that count.
//
// Launch: a block for each CHUNK * ranks elements, with a warp for each rank. `steps_done` is a zero for each warp.

#include "warp.cuh"

constexpr int PER_LANE = 8;
constexpr int CHUNK = PER_LANE * WARP_SIZE;

extern "C" __global__ void pipelined(float* arrays, volatile int* steps_done, int ranks, int n) {
    const int rank = threadIdx.x / WARP_SIZE, lane = threadIdx.x % WARP_SIZE, previous = (rank + ranks - 1) % ranks;
    float* own = arrays + size_t(rank) * n;
    const float* theirs = arrays + size_t(previous) * n;
    steps_done += blockIdx.x * ranks;

    for (int step = 0; step < 2 * (ranks - 1); ++step) {
        // It takes the chunk that the previous rank wrote one step earlier.
        while (steps_done[previous] < step) {
        }
        __threadfence();  // What was written before that count is visible now.

        const int first = (blockIdx.x * ranks + (rank + 2 * ranks - step - 1) % ranks) * CHUNK + lane;
        const bool adds = step < ranks - 1;
        // All loads come before any store, so that they are in flight together.
        float values[PER_LANE];
#pragma unroll
        for (int j = 0; j < PER_LANE; ++j) {
            const int i = first + j * WARP_SIZE;
            if (i < n) values[j] = adds ? own[i] + theirs[i] : theirs[i];
        }
#pragma unroll
        for (int j = 0; j < PER_LANE; ++j) {
            const int i = first + j * WARP_SIZE;
            if (i < n) own[i] = values[j];
        }

        __threadfence();  // This lane's stores come before the count,
        __syncwarp();     // and so do every other lane's.
        if (lane == 0) steps_done[rank] = step + 1;
    }
}
