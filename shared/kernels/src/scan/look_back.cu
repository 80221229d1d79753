// New: one pass. A block publishes its tile's total at once, and then finds its carry by looking back at what earlier
// blocks have published. Meanwhile the tile waits in shared memory, so x is read only once.
//
// Launch: a block of THREADS threads for each TILE elements, with 4 * TILE bytes of dynamic shared memory. `status` has
// a word for each block and one more, and must be zero.

#include "async_copy.cuh"
#include "prefix.cuh"

constexpr int WARPS = THREADS / WARP_SIZE;
// A warp takes a run of rows. In a row, each lane has four neighbouring elements.
constexpr int ROW = 4 * WARP_SIZE;
constexpr int ROWS = TILE / WARPS / ROW;
// How far ahead a block asks for x: 2 MB, which L2 can keep until it is needed.
constexpr size_t AHEAD = (1 << 19) / TILE * TILE;
constexpr int CACHE_LINE = 128 / sizeof(unsigned);

// A sum and what it covers share one word, so that no fence is needed to see them together. Zero is "nothing yet".
using Status = unsigned long long;
constexpr Status TILE_ONLY = 1ull << 32, UP_TO_HERE = 2ull << 32;

// The sum of all tiles before `tile`. A whole warp calls this, and reads 32 tiles' words at a time.
__device__ __forceinline__ unsigned find_carry(volatile Status* status, int tile, unsigned total) {
    const int lane = threadIdx.x % WARP_SIZE;
    if (lane == 0) status[tile] = TILE_ONLY | total;
    unsigned carry = 0, complete = 0;
    for (int earlier = tile - 1 - lane; !complete; earlier -= WARP_SIZE) {
        Status word;
        do {
            word = earlier >= 0 ? status[earlier] : UP_TO_HERE;
        } while (__any_sync(ALL_LANES, word == 0));
        // The nearest complete sum includes all that lies behind it.
        complete = __ballot_sync(ALL_LANES, word >= UP_TO_HERE);
        carry += warp_sum(!complete || lane < __ffs(complete) ? unsigned(word) : 0);
    }
    if (lane == 0) status[tile] = UP_TO_HERE | (carry + total);
    return carry;
}

// WHOLE says that the tile is full and both arrays are aligned to 16 bytes.
template <bool WHOLE>
__device__ __forceinline__ void scan_tile(const unsigned* x, unsigned* y, int count, bool exclusive, Status* status,
                                          int tile) {
    extern __shared__ uint4 parked[];
    __shared__ unsigned of_warp[WARPS], carry;
    const int lane = threadIdx.x % WARP_SIZE, warp = threadIdx.x / WARP_SIZE;
    const int start = warp * ROWS * ROW, first = start + 4 * lane;
    uint4* mine = parked + first / 4;
    const int rows = WHOLE ? ROWS : min(ROWS, (count - start + ROW - 1) / ROW);

#pragma unroll(WHOLE ? ROWS : 1)
    for (int row = 0; row < rows; ++row) {
        const int i = first + row * ROW;
        if (WHOLE) copy_async<16>(&mine[row * WARP_SIZE], x + i);
        for (int j = 0; !WHOLE && j < 4; ++j) copy_async<4>(&mine[row * WARP_SIZE].x + j, x + i + j, i + j < count);
    }
    commit_copies();
    wait_for_copies();  // A thread reads only what it copied itself, so no barrier follows.

    unsigned total = 0;
#pragma unroll(WHOLE ? ROWS : 1)
    for (int row = 0; row < rows; ++row) {
        const uint4 four = mine[row * WARP_SIZE];
        total += four.x + four.y + four.z + four.w;
    }
    total = warp_sum(total);
    if (lane == 0) of_warp[warp] = total;
    __syncthreads();  // Every warp has written its total.
    if (warp == 0) {
        const unsigned found = find_carry(status, tile, warp_sum(lane < WARPS ? of_warp[lane] : 0));
        if (lane == 0) carry = found;
    }
    unsigned before_row = warp_sum(lane < warp ? of_warp[lane] : 0);
    __syncthreads();  // The carry is known.
    before_row += carry;

#pragma unroll(WHOLE ? ROWS : 4)
    for (int row = 0; row < rows; ++row) {
        const int i = first + row * ROW;
        const uint4 four = mine[row * WARP_SIZE];
        const unsigned own = four.x + four.y + four.z + four.w, in_row = warp_inclusive_sum(own);
        store_sums(y + i, count - i, WHOLE, four, before_row + in_row - own, exclusive);
        before_row += __shfl_sync(ALL_LANES, in_row, WARP_SIZE - 1);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    look_back(const unsigned* x, unsigned* y, size_t n, bool exclusive, Status* status) {
    // Blocks may start in any order. With tiles handed out by ticket, a block waits only for blocks that are running.
    __shared__ int tile;
    if (threadIdx.x == 0) tile = atomicAdd(&status[gridDim.x], 1);
    __syncthreads();  // The ticket is drawn.

    const size_t start = size_t(tile) * TILE;
    // A block that waits for memory holds up every block behind it. So each brings a later tile into L2.
    if (start + AHEAD + TILE <= n) {
        for (int i = threadIdx.x * CACHE_LINE; i < TILE; i += THREADS * CACHE_LINE) {
            asm volatile("prefetch.global.L2 [%0];" : : "l"(x + start + AHEAD + i));
        }
    }
    const int count = min(n - start, size_t(TILE));
    if (count == TILE && (size_t(x) | size_t(y)) % sizeof(uint4) == 0) {
        scan_tile<true>(x + start, y + start, count, exclusive, status, tile);
    } else {
        scan_tile<false>(x + start, y + start, count, exclusive, status, tile);
    }
}
