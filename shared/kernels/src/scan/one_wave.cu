// New: for an array of one wave of blocks, or a few. The blocks of a wave all finish their tiles together, and looking
// back 32 at a time would be a long chain of waits. So each block reads every earlier total in one go.
//
// Launch: a block of THREADS threads for each TILE elements. More blocks than the device holds must take their tiles
// BY_TICKET, as in look_back.cu. `status` has a word for each block and one more. It must be zero, and is zero again
// afterwards, which spares a launch to clear it.

#include "prefix.cuh"

// A warp takes a run of rows. In a row, each lane has four neighbouring elements.
constexpr int WARPS = THREADS / WARP_SIZE, ROW = 4 * WARP_SIZE, ROWS = TILE / WARPS / ROW;

// A total and its flag share one word, so that no fence is needed to see them together.
using Status = unsigned long long;
constexpr Status READY = 1ull << 32;

extern "C" __global__ void __launch_bounds__(THREADS, 4)
    one_wave(const unsigned* x, unsigned* y, unsigned n, bool exclusive, Status* status) {
    __shared__ unsigned of_warp[WARPS];
    __shared__ bool is_last;
    const unsigned lane = threadIdx.x % WARP_SIZE, warp = threadIdx.x / WARP_SIZE;
    unsigned* const counters = reinterpret_cast<unsigned*>(status + gridDim.x);
    __shared__ unsigned ticket;
    if constexpr (BY_TICKET) {
        if (threadIdx.x == 0) ticket = atomicInc(counters + 1, gridDim.x - 1);
        __syncthreads();  // The ticket is drawn.
    }
    const unsigned tile = BY_TICKET ? ticket : blockIdx.x, first = tile * TILE + warp * ROWS * ROW + 4 * lane;
    const bool is_whole = (tile + 1) * TILE <= n && (size_t(x) | size_t(y)) % sizeof(uint4) == 0;

    uint4 fours[ROWS];
    const auto element = [&](unsigned i) { return i < n ? x[i] : 0; };
    if (is_whole) {
        for (int row = 0; row < ROWS; ++row) fours[row] = *reinterpret_cast<const uint4*>(x + first + row * ROW);
    } else {
        for (unsigned row = 0, i = first; row < ROWS; ++row, i += ROW)
            fours[row] = {element(i), element(i + 1), element(i + 2), element(i + 3)};
    }
    unsigned total = 0;
    for (const uint4& four : fours) total += four.x + four.y + four.z + four.w;
    total = warp_sum(total);
    if (lane == 0) of_warp[warp] = total;
    __syncthreads();  // Every warp has written its total.
    const unsigned own_warps = lane < WARPS ? of_warp[lane] : 0, of_tile = warp_sum(own_warps);
    volatile Status* const totals = status;
    if (threadIdx.x == 0) totals[tile] = READY | of_tile;

    unsigned carry = 0;
    for (unsigned earlier = threadIdx.x; earlier < tile; earlier += THREADS) {
        Status word;
        while ((word = totals[earlier]) == 0) {
        }
        carry += unsigned(word);
    }
    unsigned before_row = block_sum(carry) + warp_sum(lane < warp ? own_warps : 0);
    if (threadIdx.x == 0) {
        __threadfence();  // This block has done with the totals before it is counted.
        is_last = atomicInc(counters, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();  // And the last clears them only after the count.
    }

#pragma unroll
    for (unsigned row = 0, i = first; row < ROWS; ++row, i += ROW) {
        const uint4 four = fours[row];
        const unsigned own = four.x + four.y + four.z + four.w, in_row = warp_inclusive_sum(own);
        store_sums(y + i, n - i, is_whole, four, before_row + in_row - own, exclusive);
        before_row += __shfl_sync(ALL_LANES, in_row, WARP_SIZE - 1);
    }
    __syncthreads();  // Thread 0 has learnt whether this block is the last.
    for (unsigned block = threadIdx.x; is_last && block < gridDim.x; block += THREADS) status[block] = 0;
}
