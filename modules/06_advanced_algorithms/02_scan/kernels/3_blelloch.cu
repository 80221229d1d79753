// New: on the way down, each node of the tree holds the sum of everything to its left. The root starts with the carry,
// and the leaves end as the exclusive scan. Padding keeps the tree's strides from meeting in one bank.
//
// Launch: see tiles.cuh. TILE is 2 * THREADS.

#include "tiles.cuh"

__device__ __forceinline__ int padded(int i) { return i + i / WARP_SIZE; }

extern "C" __global__ void blelloch(const unsigned* x, unsigned* y, size_t n, bool exclusive, const unsigned* carries) {
    __shared__ unsigned sums[TILE + TILE / WARP_SIZE];
    for (int i = threadIdx.x; i < TILE; i += THREADS) sums[padded(i)] = load(x, n, i);

    for (int distance = 1; distance < TILE; distance *= 2) {
        __syncthreads();  // The level below is complete.
        const int right = (threadIdx.x + 1) * 2 * distance - 1;
        if (right < TILE) sums[padded(right)] += sums[padded(right - distance)];
    }
    if (threadIdx.x == 0) sums[padded(TILE - 1)] = carry(carries);
    for (int distance = TILE / 2; distance > 0; distance /= 2) {
        const int right = (threadIdx.x + 1) * 2 * distance - 1;
        if (right < TILE) {
            const unsigned left_total = sums[padded(right - distance)];
            sums[padded(right - distance)] = sums[padded(right)];
            sums[padded(right)] += left_total;
        }
        __syncthreads();  // This level is complete.
    }

    for (int i = threadIdx.x; i < TILE && in_array(i) < n; i += THREADS) {
        y[in_array(i)] = sums[padded(i)] + (exclusive ? 0 : load(x, n, i));
    }
}
