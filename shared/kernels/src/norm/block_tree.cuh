// Unlike block_sum, this takes any type that has a +, and can keep several totals apart.
#pragma once

// Adds up the values of a block's BLOCK threads, or of those whose numbers are the same modulo GROUPS, and gives each
// thread its group's total. A kernel calls it once.
template <int BLOCK, int GROUPS = 1, class Value>
__device__ __forceinline__ Value add_over_block(Value own) {
    __shared__ Value values[BLOCK];
    values[threadIdx.x] = own;
#pragma unroll
    for (int half = BLOCK / 2; half >= GROUPS; half /= 2) {
        __syncthreads();  // The last level of the tree is written.
        if (threadIdx.x < half) values[threadIdx.x] = own = own + values[threadIdx.x + half];
    }
    __syncthreads();  // So are the totals.
    return values[threadIdx.x % GROUPS];
}
