// New: a few thousand keys take less time than Onesweep's ten launches do. So one block sorts them, and they stay in
// its registers and shared memory through all the passes.
//
// Launch: one block of THREADS threads, for up to THREADS * PER_THREAD keys.

#include "digits.cuh"

constexpr int WARPS = THREADS / WARP_SIZE;

extern "C" __global__ void __launch_bounds__(THREADS) one_tile(Arrays from, Arrays to, unsigned n, int passes) {
    __shared__ unsigned sorted[THREADS * PER_THREAD];
    __shared__ unsigned short of_warp[WARPS][DIGITS];  // First a count, and then where the warp's keys start.
    const unsigned t = threadIdx.x, lane = t % WARP_SIZE, warp = t / WARP_SIZE;
    const unsigned first = warp * WARP_SIZE * PER_THREAD + lane;
    unsigned keys[PER_THREAD], values[PER_THREAD], places[PER_THREAD];
    for (unsigned k = 0, i = first; k < PER_THREAD; ++k, i += WARP_SIZE) {
        keys[k] = i < n ? to_ordered(from.keys[i]) : PADDING;
        values[k] = PAIRS && i < n ? from.values[i] : 0;
    }
    const auto move = [&](unsigned (&items)[PER_THREAD]) {
        for (int k = 0; k < PER_THREAD; ++k) sorted[places[k]] = items[k];
        __syncthreads();  // Every item is in its place.
        for (int k = 0; k < PER_THREAD; ++k) items[k] = sorted[first + k * WARP_SIZE];
    };

    for (int pass = 0; pass < passes; ++pass) {
        // 1. A key's rank among its warp's keys of the same digit.
        for (int digit = lane; digit < DIGITS; digit += WARP_SIZE) of_warp[warp][digit] = 0;
#pragma unroll
        for (int k = 0; k < PER_THREAD; ++k) {
            const unsigned digit = digit_of(keys[k], pass), peers = lanes_with(digit);
            __syncwarp();  // The counts are up to date.
            places[k] = of_warp[warp][digit] + __popc(peers & (1u << lane) - 1);
            __syncwarp();  // Every lane has read its count.
            if (peers >> lane == 1) of_warp[warp][digit] = places[k] + 1;
        }
        __syncthreads();  // Every key is counted.

        // 2. Thread t looks after digit t.
        unsigned counts[WARPS] = {}, total = 0;
        for (int w = 0; w < WARPS && t < DIGITS; ++w) total += counts[w] = of_warp[w][t];
        unsigned start = block_exclusive_sum(total);
        for (int w = 0; w < WARPS && t < DIGITS; start += counts[w++]) of_warp[w][t] = start;
        __syncthreads();  // Each warp knows where its keys of each digit go.

        // 3. The keys move, and then their values.
        for (int k = 0; k < PER_THREAD; ++k) places[k] += of_warp[warp][digit_of(keys[k], pass)];
        move(keys);
        if constexpr (PAIRS) {
            __syncthreads();  // The keys have been read.
            move(values);
        }
    }
    for (unsigned k = 0, i = first; k < PER_THREAD; ++k, i += WARP_SIZE) {
        if (i < n) to.keys[i] = from_ordered(keys[k]);
        if (PAIRS && i < n) to.values[i] = values[k];
    }
}
