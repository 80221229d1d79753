// Most items arrive far too late to matter. A histogram of the keys' top bits shows by which bin enough have arrived,
// and only the items up to that bin are sorted. A bin spans a sixteenth of its time at most, and arrivals only slow
// down. So the last bin adds about a sixteenth to the count at most, and the host leaves room for an eighth and 256
// more.
//
// Launch: blocks of THREADS. `cut_off` any number, `find_cut` one, and the last two one for each tile.

#include "race.cuh"
#include "warp.cuh"

constexpr int THREADS = 256, TURNS = 16, SHIFT = 19, BINS = 1 << (32 - SHIFT);

// Makes the keys, and adds them to the histogram.
extern "C" __global__ void cut_off(const float* weights, const unsigned long long* seed, int items, unsigned* keys,
                                   unsigned* histogram) {
    __shared__ unsigned counts[BINS];
    for (int bin = threadIdx.x; bin < BINS; bin += THREADS) counts[bin] = 0;
    __syncthreads();  // All are zero.
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < items; i += gridDim.x * THREADS) {
        const unsigned key = keys[i] = arrival(weights[i], i, *seed);
        atomicAdd(&counts[key >> SHIFT], 1);
    }
    __syncthreads();  // All are counted.
    for (int bin = threadIdx.x; bin < BINS; bin += THREADS) {
        if (counts[bin]) atomicAdd(&histogram[bin], counts[bin]);
    }
}

// `arrived` is the histogram's running sum. The cut is the first key that is too late, and the last bin is NEVER's.
extern "C" __global__ void find_cut(const unsigned* arrived, unsigned draws, unsigned* cut) {
    unsigned short_bins = 0;
    for (int bin = threadIdx.x; bin < BINS; bin += THREADS) short_bins += arrived[bin] < draws;
    short_bins = block_sum(short_bins);
    if (threadIdx.x == 0) *cut = min(short_bins + 1, BINS - 1) << SHIFT;
}

// The last two keep the early items in their order, so that the same seed gives the same draws even where keys tie.
// Each warp has a stretch of the keys. It counts first, and the library's scan then tells it where to write.
__device__ int stretch() { return (blockIdx.x * THREADS + threadIdx.x) / WARP_SIZE; }
__device__ int item(int turn) { return (stretch() * TURNS + turn) * WARP_SIZE + threadIdx.x % WARP_SIZE; }

extern "C" __global__ void count_early(const unsigned* keys, int items, const unsigned* cut, unsigned* counts) {
    unsigned count = 0;
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) count += item(turn) < items && keys[item(turn)] < *cut;
    count = warp_sum(count);
    if (threadIdx.x % WARP_SIZE == 0) counts[stretch()] = count;
}

extern "C" __global__ void keep_early(const unsigned* __restrict__ keys, int items, const unsigned* __restrict__ cut,
                                      const unsigned* starts, unsigned room, unsigned* early_keys, int* names) {
    unsigned next = starts[stretch()];
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        const unsigned key = item(turn) < items ? keys[item(turn)] : NEVER,
                       early = __ballot_sync(ALL_LANES, key < *cut);
        const unsigned place = next + __popc(early & ((1u << threadIdx.x % WARP_SIZE) - 1));
        if (key < *cut && place < room) early_keys[place] = key, names[place] = item(turn);
        next += __popc(early);
    }
}
