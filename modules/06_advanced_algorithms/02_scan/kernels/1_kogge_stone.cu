// Every element adds the one 1 before it, then 2, then 4. That takes the fewest steps, but n log n additions.
//
// Launch: see tiles.cuh. TILE is THREADS.

#include "tiles.cuh"

extern "C" __global__ void kogge_stone(const unsigned* x, unsigned* y, size_t n, bool exclusive,
                                       const unsigned* carries) {
    __shared__ unsigned sums[TILE];
    const int i = threadIdx.x;
    const unsigned own = load(x, n, i);
    unsigned sum = own;
    for (int distance = 1; distance < TILE; distance *= 2) {
        sums[i] = sum;
        __syncthreads();  // Every sum of this step is written.
        if (i >= distance) sum += sums[i - distance];
        __syncthreads();  // And read, so the next step may overwrite it.
    }
    if (in_array(i) < n) y[in_array(i)] = carry(carries) + sum - (exclusive ? own : 0);
}
