// New: a tree adds up runs of 2, 4, 8 elements, and a second tree hands those sums on to the elements between.
// That is 2n additions, in twice the steps.
//
// Launch: see tiles.cuh. TILE is 2 * THREADS.

#include "tiles.cuh"

extern "C" __global__ void brent_kung(const unsigned* x, unsigned* y, size_t n, bool exclusive,
                                      const unsigned* carries) {
    __shared__ unsigned sums[TILE];
    for (int i = threadIdx.x; i < TILE; i += THREADS) sums[i] = load(x, n, i);

    for (int distance = 1; distance < TILE; distance *= 2) {
        __syncthreads();  // The level below is complete.
        const int end = (threadIdx.x + 1) * 2 * distance - 1;
        if (end < TILE) sums[end] += sums[end - distance];
    }
    for (int distance = TILE / 4; distance > 0; distance /= 2) {
        __syncthreads();  // The level above is complete.
        const int end = (threadIdx.x + 1) * 2 * distance - 1;
        if (end + distance < TILE) sums[end + distance] += sums[end];
    }
    __syncthreads();  // Every sum is final.

    for (int i = threadIdx.x; i < TILE && in_array(i) < n; i += THREADS) {
        const int last = exclusive ? i - 1 : i;
        y[in_array(i)] = carry(carries) + (last >= 0 ? sums[last] : 0);
    }
}
