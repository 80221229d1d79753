// New: even shares of plain CSR, whatever the rows are like. A product is a list of steps, each either "add the next
// entry" or "finish this row". That list is the merge of two sorted ones, the entries' numbers and the rows' ends, so a
// binary search finds any place in it. Every block, and then every thread, takes the same number of steps.
//
// Launch: find_tiles with one thread for each row and one more; then merge_path with a block of 256 threads for each
// tile of 256 * 5 steps. The steps number rows + entries.
//
// As it stands, this trusts the matrix, and adds the parts of a shared row in whatever order they come. spmv.cu defines
// STRICT, which does neither.

#include "warp.cuh"

constexpr int THREADS = 256;
constexpr int STEPS = 5;  // Odd, so that the threads' runs in shared memory start in different banks.
constexpr int TILE = THREADS * STEPS;

#ifdef STRICT
#define STRICT_PARAMETER , const Strict strict
#else
#define STRICT_PARAMETER
#endif

// How many rows the first `steps` steps finish. Row r ends before entry number ends[r].
__device__ unsigned rows_finished(const unsigned* ends, unsigned rows, unsigned entries, unsigned steps) {
    unsigned low = steps > entries ? steps - entries : 0, high = min(steps, rows);
    while (low < high) {
        const unsigned middle = (low + high) / 2;
        if (ends[middle] + middle < steps) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

// The row that each tile starts in. A thread takes a row, and claims the tiles whose first step is one of its own; the
// thread after the last row claims the end. Several tiles may add to such a row, so it is cleared here.
extern "C" __global__ void find_tiles(const unsigned* offsets, unsigned* first_rows, float* y, unsigned rows,
                                      unsigned tiles STRICT_PARAMETER) {
#ifdef STRICT
    if (*strict.is_malformed) return;
#endif
    const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row == rows) first_rows[tiles] = rows;
    if (row >= rows) return;

    const unsigned first_step = offsets[row] + row, last_step = offsets[row + 1] + row;
    for (unsigned tile = first_step / TILE + (first_step % TILE != 0); tile <= last_step / TILE; tile++) {
        first_rows[tile] = row;
#ifndef STRICT
        y[row] = 0.0f;
#endif
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    merge_path(const unsigned* __restrict__ offsets, const unsigned* __restrict__ columns,
               const float* __restrict__ values, const float* __restrict__ x, float* y,
               const unsigned* __restrict__ first_rows, unsigned all_rows, unsigned all_entries STRICT_PARAMETER) {
    __shared__ float products[TILE];
    __shared__ unsigned ends[TILE + 1];
    __shared__ float sums[TILE + 1];
#ifdef STRICT
    if (*strict.is_malformed) return;
    const auto x_at = [&](unsigned column) { return column < strict.x_length ? x[column] : NOT_A_NUMBER; };
#else
    const auto x_at = [&](unsigned column) { return x[column]; };
#endif

    // The tile finishes `rows` rows, and may start one more.
    const unsigned first_step = blockIdx.x * TILE, steps = min(all_rows + all_entries - first_step, unsigned(TILE));
    const unsigned first_row = first_rows[blockIdx.x], rows = first_rows[blockIdx.x + 1] - first_row;
    const unsigned first_entry = first_step - first_row, entries = steps - rows;

    // The threads load side by side, with all their loads in flight together. The matrix is read only once, and __ldcs
    // says so, which leaves the caches to x.
    unsigned column[STEPS];
    float value[STEPS];
#pragma unroll
    for (int i = 0; i < STEPS; i++) {
        const unsigned entry = i * THREADS + threadIdx.x;
        column[i] = entry < entries ? __ldcs(columns + first_entry + entry) : 0;
        value[i] = entry < entries ? __ldcs(values + first_entry + entry) : 0.0f;
    }
    for (unsigned row = threadIdx.x; row <= rows; row += THREADS) {
        ends[row] = row < rows ? offsets[first_row + row + 1] - first_entry : TILE + 1;
    }
#pragma unroll
    for (int i = 0; i < STEPS; i++) products[i * THREADS + threadIdx.x] = value[i] * x_at(column[i]);
    if (threadIdx.x == 0) sums[rows] = 0.0f;
    __syncthreads();  // The products and the ends are in place.

    const unsigned start = min(threadIdx.x * STEPS, steps);
    unsigned row = rows_finished(ends, rows, entries, start), entry = start - row, end = ends[row];
    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < STEPS; i++) {
        if (start + i >= steps) break;
        if (entry < end) {
            sum += products[entry++];
        } else {
            sums[row++] = sum;
            sum = 0.0f;
            end = ends[row];
        }
    }

    // What is left over belongs to a row that a later thread finishes. Lanes in the same row add theirs up first.
    const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
    for (int distance = 1; distance < WARP_SIZE; distance *= 2) {
        const float earlier = __shfl_up_sync(ALL_LANES, sum, distance);
        if (__shfl_up_sync(ALL_LANES, row, distance) == row && lane >= distance) sum += earlier;
    }
    const bool is_last_of_row = __shfl_down_sync(ALL_LANES, row, 1) != row || lane == WARP_SIZE - 1;
    __syncthreads();  // Each row's finisher has stored its part.
#ifdef STRICT
    add_in_order<THREADS>(sums, row, sum, is_last_of_row);
    for (unsigned i = threadIdx.x; i < rows; i += THREADS) strict.store(y[first_row + i], sums[i]);
    if (threadIdx.x == 0) strict.carries[blockIdx.x] = sums[rows];
#else
    if (is_last_of_row) atomicAdd(&sums[row], sum);
    __syncthreads();  // The sums are complete.

    for (unsigned i = threadIdx.x; i <= rows && first_row + i < all_rows; i += THREADS) {
        if (i == 0 || i == rows) {
            atomicAdd(&y[first_row + i], sums[i]);
        } else {
            y[first_row + i] = sums[i];
        }
    }
#endif
}
