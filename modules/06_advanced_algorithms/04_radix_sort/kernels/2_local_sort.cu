// New: four bits a pass, so 8 passes. Sixteen destinations would scatter a warp's stores, so a block first sorts its
// tile by the digit in shared memory. Keys that go to neighbouring places then sit in neighbouring threads.
//
// Launch, for each pass: `count`, an exclusive scan of its result, then `local_sort`, with a thread for each key in
// blocks of TILE. The counts lie digit by digit, so their scan is where each tile's keys of each digit start.

#include "keys.cuh"
#include "prefix.cuh"

constexpr int TILE = 256, BITS = 4, DIGITS = 1 << BITS;

__device__ __forceinline__ unsigned digit_of(unsigned key, int pass) { return key >> pass * BITS & DIGITS - 1; }

extern "C" __global__ void count(Arrays from, unsigned* counts, unsigned n, int pass) {
    __shared__ unsigned in_tile[DIGITS];
    if (threadIdx.x < DIGITS) in_tile[threadIdx.x] = 0;
    __syncthreads();  // The counts are zero.
    const unsigned i = blockIdx.x * TILE + threadIdx.x;
    if (i < n) atomicAdd(&in_tile[digit_of(to_ordered(from.keys[i]), pass)], 1);
    __syncthreads();  // Every key is counted.
    if (threadIdx.x < DIGITS) counts[threadIdx.x * gridDim.x + blockIdx.x] = in_tile[threadIdx.x];
}

extern "C" __global__ void local_sort(Arrays from, Arrays to, const unsigned* starts, unsigned n, int pass) {
    __shared__ unsigned keys[TILE], values[TILE], first_with[DIGITS];
    const unsigned t = threadIdx.x, i = blockIdx.x * TILE + t;
    unsigned key = i < n ? to_ordered(from.keys[i]) : PADDING;
    unsigned value = PAIRS && i < n ? from.values[i] : 0;

    // The first rung's pass, four times over, inside the tile.
    for (int bit = 0; bit < BITS; ++bit) {
        const unsigned one = digit_of(key, pass) >> bit & 1;
        const unsigned zeros = __syncthreads_count(!one);  // As a barrier, it ends the last round's reads.
        const unsigned ones_before = block_exclusive_sum(one);
        const unsigned place = one ? zeros + ones_before : t - ones_before;
        keys[place] = key;
        if (PAIRS) values[place] = value;
        __syncthreads();  // Every key has moved.
        key = keys[t];
        if (PAIRS) value = values[t];
    }

    const unsigned digit = digit_of(key, pass);
    if (t == 0 || digit_of(keys[t - 1], pass) != digit) first_with[digit] = t;
    __syncthreads();  // The start of each digit's run is known.
    if (i >= n) return;
    const unsigned place = starts[digit * gridDim.x + blockIdx.x] + t - first_with[digit];
    to.keys[place] = from_ordered(key);
    if (PAIRS) to.values[place] = value;
}
