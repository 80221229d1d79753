// New: eight bits a pass, and each pass reads the keys only once. Sorting does not change how often a digit occurs, so
// one histogram serves all four passes. What a tile still needs, the keys of each digit in earlier tiles, it finds by
// looking back, as the single-pass scan does.
//
// Launch: `histogram` once, in any number of blocks of 1024 threads. Then `onesweep` for each pass, with a block of
// THREADS threads for each THREADS * PER_THREAD keys. `totals` has 4 * 256 words, and `status` 256 for each block and
// one more. Both must be zero.

#include "digits.cuh"

constexpr int WARPS = THREADS / WARP_SIZE, TILE = THREADS * PER_THREAD;
static_assert(THREADS == DIGITS, "each digit has a thread");
// The tiles whose status a thread asks for at once, so that their latencies overlap.
constexpr int WINDOW = 4;
constexpr int BLOCKS_PER_SM = 4;

// A count and what it covers share one word, which limits n to 2^30 - 1. Zero is "nothing yet".
constexpr unsigned TILE_ONLY = 1u << 30, UP_TO_HERE = 2u << 30, COUNT = TILE_ONLY - 1;

extern "C" __global__ void __launch_bounds__(1024) histogram(Arrays from, unsigned* totals, unsigned n) {
    // Each pass has eight columns, and a column is a bank. The lanes take the passes in different orders, so that at
    // any moment each has a column to itself.
    constexpr int COPIES = WARP_SIZE / PASSES, LOADS = 8;
    __shared__ unsigned counts[DIGITS][WARP_SIZE];
    const unsigned lane = threadIdx.x % WARP_SIZE, warp = threadIdx.x / WARP_SIZE;
    for (int digit = warp; digit < DIGITS; digit += 32) counts[digit][lane] = 0;
    __syncthreads();  // The counts are zero.

    const auto count = [&](unsigned key) {
#pragma unroll
        for (int turn = 0; turn < PASSES; ++turn) {
            const unsigned column = (lane + turn * COPIES) % WARP_SIZE;
            atomicAdd(&counts[digit_of(to_ordered(key), column / COPIES)][column], 1);
        }
    };
    const unsigned stride = gridDim.x * blockDim.x;
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    for (; i + (LOADS - 1) * stride < n; i += LOADS * stride) {
        unsigned keys[LOADS];
        for (int k = 0; k < LOADS; ++k) keys[k] = from.keys[i + k * stride];
        for (unsigned key : keys) count(key);
    }
    for (; i < n; i += stride) count(from.keys[i]);
    __syncthreads();  // Every key is counted.

    const unsigned pass = threadIdx.x / DIGITS, digit = threadIdx.x % DIGITS;
    unsigned sum = 0;
    for (int copy = 0; copy < COPIES; ++copy) sum += counts[digit][pass * COPIES + (copy + lane) % COPIES];
    atomicAdd(&totals[threadIdx.x], sum);
}

// Where this tile's keys of one digit start in the output. `status` points at that digit's word of tile 0.
__device__ __forceinline__ unsigned look_back(const volatile unsigned* status, int tile) {
    unsigned start = 0;
    for (int nearest = tile - 1;; nearest -= WINDOW) {
        unsigned words[WINDOW];
#pragma unroll
        for (int k = 0; k < WINDOW; ++k) words[k] = status[max(nearest - k, 0) * DIGITS];
#pragma unroll
        for (int k = 0; k < WINDOW; ++k) {
            while (words[k] == 0) words[k] = status[(nearest - k) * DIGITS];
            start += words[k] & COUNT;
            if (words[k] & UP_TO_HERE) return start;  // Tile 0 ends the search, if no other does.
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, __CUDA_ARCH__ >= 800 ? BLOCKS_PER_SM : 1)
    onesweep(Arrays from, Arrays to, const unsigned* totals, unsigned* status, unsigned n, int pass) {
    __shared__ unsigned sorted_keys[TILE], sorted_values[PAIRS ? TILE : 1];
    __shared__ unsigned of_warp[WARPS][DIGITS];  // First a count, and then the next free place in the tile.
    __shared__ unsigned shift[DIGITS];           // From a place in the tile to one in the output.
    __shared__ unsigned ticket;
    const unsigned t = threadIdx.x, lane = t % WARP_SIZE, warp = t / WARP_SIZE;

    // With tiles handed out by ticket, a block waits only for blocks that are running.
    if (t == 0) ticket = atomicAdd(&status[gridDim.x * DIGITS], 1);
    for (int digit = 0; digit < DIGITS; digit += WARP_SIZE) of_warp[warp][digit + lane] = 0;
    __syncthreads();  // The ticket is drawn, and the counts are zero.
    const unsigned tile = ticket, in_tile = min(n - tile * TILE, TILE);

    // 1. Each warp loads a run of keys, and counts its digits.
    const unsigned first = warp * WARP_SIZE * PER_THREAD + lane;
    const size_t offset = tile * TILE + first;
    unsigned keys[PER_THREAD], values[PER_THREAD];
    const auto load = [&](bool whole) {
#pragma unroll
        for (int k = 0; k < PER_THREAD; ++k) {
            const bool real = whole || first + k * WARP_SIZE < in_tile;
            keys[k] = real ? to_ordered(from.keys[offset + k * WARP_SIZE]) : PADDING;
            if (PAIRS) values[k] = real ? from.values[offset + k * WARP_SIZE] : 0;
        }
    };
    in_tile == TILE ? load(true) : load(false);
    // With digit_of here, the compiler would keep every digit and address for step 3, and run out of registers.
#pragma unroll
    for (unsigned key : keys) atomicAdd(&of_warp[warp][key >> pass * BITS & DIGITS - 1], 1);
    __syncthreads();  // Every key is counted.

    // 2. Thread t looks after digit t. It publishes the count early, so that later tiles seldom wait.
    volatile unsigned* own_status = status + tile * DIGITS + t;
    unsigned count = 0, start = 0;
    for (int w = 0; w < WARPS; ++w) count += of_warp[w][t];
    if (tile > 0) *own_status = TILE_ONLY | count;
    if (tile == 0) {
        start = block_exclusive_sum(totals[pass * DIGITS + t]);
        *own_status = UP_TO_HERE | (start + count);
        __syncthreads();  // The next sum reuses this one's shared memory.
    }
    const unsigned start_in_tile = block_exclusive_sum(count);
    unsigned next_free = start_in_tile;
    for (int w = 0; w < WARPS; ++w) {
        const unsigned warps_count = of_warp[w][t];
        of_warp[w][t] = next_free;
        next_free += warps_count;
    }
    __syncthreads();  // Each warp knows where its keys of each digit go.

    // 3. Sort the tile. The lanes with one digit take its next free places, in order.
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k) {
        const unsigned digit = digit_of(keys[k], pass), peers = lanes_with(digit);
        const unsigned place = of_warp[warp][digit] + __popc(peers & (1u << lane) - 1);
        __syncwarp();  // Every lane has read the next free place.
        if (peers >> lane == 1) of_warp[warp][digit] = place + 1;
        __syncwarp();  // The last lane with each digit has moved it on.
        sorted_keys[place] = keys[k];
        if (PAIRS) sorted_values[place] = values[k];
    }

    // 4. Find each digit's place in the output.
    if (tile > 0) {
        start = look_back(status + t, tile);
        *own_status = UP_TO_HERE | (start + count);
    }
    shift[t] = start - start_in_tile;
    __syncthreads();  // The tile is sorted, and the shifts are known.

    // 5. Neighbouring threads store neighbouring keys.
    const auto store = [&](bool whole) {
#pragma unroll
        for (int k = 0; k < PER_THREAD; ++k) {
            const unsigned i = t + k * THREADS;
            if (!whole && i >= in_tile) break;
            const unsigned key = sorted_keys[i], place = shift[digit_of(key, pass)] + i;
            to.keys[place] = from_ordered(key);
            if (PAIRS) to.values[place] = sorted_values[i];
        }
    };
    in_tile == TILE ? store(true) : store(false);
}
