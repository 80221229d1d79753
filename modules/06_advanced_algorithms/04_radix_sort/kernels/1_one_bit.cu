// A pass moves the keys whose bit is 0 in front of those whose bit is 1, and keeps the order within both groups. After
// 32 passes, from the lowest bit to the highest, the keys are sorted.
//
// Launch, for each pass: `count`, an exclusive scan of its result, then `one_bit`, with a thread for each key.

#include "keys.cuh"

__device__ __forceinline__ unsigned bit_of(unsigned key, int pass) { return to_ordered(key) >> pass & 1; }

extern "C" __global__ void count(Arrays from, unsigned* ones, unsigned n, int pass) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) ones[i] = bit_of(from.keys[i], pass);
}

extern "C" __global__ void one_bit(Arrays from, Arrays to, const unsigned* ones_before, unsigned n, int pass) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const unsigned zeros = n - ones_before[n - 1] - bit_of(from.keys[n - 1], pass);
    const unsigned key = from.keys[i];
    const unsigned place = bit_of(key, pass) ? zeros + ones_before[i] : i - ones_before[i];
    to.keys[place] = key;
    if (PAIRS) to.values[place] = from.values[i];
}
