// The merge-path product for a matrix that nobody has checked, with the same bits on every run.
//
// Launch: check_offsets with a thread for each row, and a zeroed flag; the two kernels of merge_path.cu; and
// add_carries with a warp for each tile.

#include "warp.cuh"

#define STRICT
#define NOT_A_NUMBER __int_as_float(0x7fc00000)

struct Strict {
    unsigned* is_malformed;
    float* carries;  // For each tile, its part of the row that it leaves unfinished.
    unsigned x_length, accumulates;

    __device__ void store(float& y, float sum) const { y = accumulates ? y + sum : sum; }
};

// Does sums[row] += sum for the lanes that are the last of their row in a warp. Two of those can share a row only if
// one ends its warp, so those take their turns afterwards.
template <int BLOCK>
__device__ __forceinline__ void add_in_order(float* sums, unsigned row, float sum, bool is_last_of_row) {
    constexpr int WARPS = BLOCK / WARP_SIZE;
    __shared__ float warp_sums[WARPS];
    __shared__ unsigned warp_rows[WARPS];
    if (threadIdx.x % WARP_SIZE == WARP_SIZE - 1) {
        warp_sums[threadIdx.x / WARP_SIZE] = sum;
        warp_rows[threadIdx.x / WARP_SIZE] = row;
    } else if (is_last_of_row) {
        sums[row] += sum;
    }
    __syncthreads();  // The other lanes have added theirs.

    // Each row among the warps' is added up by the thread of its first warp.
    const int first = threadIdx.x;
    if (first < WARPS && (first == 0 || warp_rows[first - 1] != warp_rows[first])) {
        float total = 0.0f;
        for (int warp = first; warp < WARPS && warp_rows[warp] == warp_rows[first]; warp++) total += warp_sums[warp];
        sums[warp_rows[first]] += total;
    }
    __syncthreads();  // The sums are complete.
}

#include "merge_path.cu"

// Offsets that rise from 0 to the number of entries keep every index of merge_path.cu within its array.
extern "C" __global__ void check_offsets(const unsigned* offsets, unsigned rows, unsigned entries,
                                         const Strict strict) {
    const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    const unsigned start = offsets[row], end = offsets[row + 1];
    if (start > end || (row == 0 && start != 0) || (row == rows - 1 && end != entries))
        atomicOr(strict.is_malformed, 1);
}

// The tiles that leave the same row unfinished are neighbours. The warp of the first adds all their carries to it.
extern "C" __global__ void add_carries(const unsigned* first_rows, float* y, unsigned rows, unsigned tiles,
                                       const Strict strict) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, tile = thread / WARP_SIZE, lane = thread % WARP_SIZE;
    if (*strict.is_malformed) {
        for (unsigned row = thread; row < rows; row += gridDim.x * blockDim.x) y[row] = NOT_A_NUMBER;
        return;
    }
    if (tile >= tiles) return;
    const unsigned row = first_rows[tile + 1];
    if (row == rows || (tile > 0 && first_rows[tile] == row)) return;

    float sum = 0.0f;
    for (unsigned other = tile + lane; other < tiles && first_rows[other + 1] == row; other += WARP_SIZE) {
        sum += strict.carries[other];
    }
    sum = warp_sum(sum);
    if (lane == 0) y[row] += sum;
}
