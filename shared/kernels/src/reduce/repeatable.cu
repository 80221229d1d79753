// New: each block leaves its value in a place of its own, and whichever finishes last combines them all, in a fixed
// order. It is still one launch, and the same input always gives the same bits.
//
// Launch: blocks of THREADS threads, one for each TILE elements. `of_block` has a float for each block. `finished` must
// be zero, and is zero again afterwards.

#include "tile.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    repeatable(const Float* x, float* result, size_t n, float* of_block, unsigned* finished) {
    __shared__ bool is_last;
    float value = reduce_tile(x, n);
    if (threadIdx.x == 0) {
        of_block[blockIdx.x] = value;
        __threadfence();  // Whoever sees this block counted must see its value too.
        // atomicInc counts up to its second argument, and then wraps to zero.
        is_last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();  // And the values are read only after the count.
    }
    __syncthreads();  // Thread 0 has learnt whether this block is the last.
    if (!is_last) return;

    value = NEUTRAL;
    for (unsigned block = threadIdx.x; block < gridDim.x; block += THREADS) value = combine(value, of_block[block]);
    value = block_reduce(value, combine);
#ifdef ACCUMULATE
    if (threadIdx.x == 0) value += *result;
#endif
    if (threadIdx.x == 0) *result = value;
}
