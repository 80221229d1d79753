// Turns weights into whole numbers, and takes running sums of those.
//
// A running sum in FP32 has 24 bits. After 2^24 weights, one more is as small as its rounding error, so some items
// would never be drawn and others twice as often. Sums of 64-bit integers are exact, in any order.
#pragma once

#include "warp.cuh"

using Units = unsigned long long;
// The mean weight.
constexpr Units MEAN = 1ull << 32;
constexpr int THREADS = 256, TURNS = 16, TILE = THREADS * TURNS;

// Launch: THREADS blocks of THREADS.
extern "C" __global__ void add_weights(const float* weights, int items, double* parts) {
    double sum = 0;
#pragma unroll 8
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < items; i += THREADS * THREADS) sum += fabsf(weights[i]);
    sum = block_sum(sum);
    if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}

// A weight's magnitude in units. A whole block makes it, and every block gets the same scale.
struct Scale {
    double factor;
    __device__ Scale(const double* parts, int items) : factor(double(MEAN) * items / block_sum(parts[threadIdx.x])) {}
    __device__ Units operator()(float weight) const { return __double2ull_rn(fabsf(weight) * factor); }
};

// The inclusive sums of value(i) within this block's tile, and the tile's total. Each warp takes a stretch of its own.
template <class Value>
__device__ void sum_tile(Value value, int items, Units* sums, Units* totals) {
    __shared__ Units of_warp[THREADS / WARP_SIZE];
    const int lane = threadIdx.x % WARP_SIZE, warp = threadIdx.x / WARP_SIZE;
    const int first = blockIdx.x * TILE + warp * WARP_SIZE * TURNS + lane;
    Units own[TURNS], so_far = 0;
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++)
        own[turn] = first + turn * WARP_SIZE < items ? value(first + turn * WARP_SIZE) : 0;
#pragma unroll
    for (Units& sum : own) {
#pragma unroll
        for (int distance = 1; distance < WARP_SIZE; distance *= 2) {
            const Units lower = __shfl_up_sync(ALL_LANES, sum, distance);
            if (lane >= distance) sum += lower;
        }
        sum += so_far;
        so_far = __shfl_sync(ALL_LANES, sum, WARP_SIZE - 1);
    }
    if (lane == 0) of_warp[warp] = so_far;
    __syncthreads();  // Every warp's total is there.
    const Units before = warp_sum(lane < warp ? of_warp[lane] : 0);
    if (threadIdx.x == THREADS - 1) totals[blockIdx.x] = before + so_far;
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        if (first + turn * WARP_SIZE < items) sums[first + turn * WARP_SIZE] = before + own[turn];
    }
}

// Makes the sums run on from tile to tile. Launch: a block for each tile, and a row of those for each array of sums.
extern "C" __global__ void join_tiles(const Units* totals, int items, Units* sums) {
    totals += blockIdx.y * gridDim.x, sums += size_t(blockIdx.y) * items;
    Units before = 0;
    for (int tile = threadIdx.x; tile < blockIdx.x; tile += THREADS) before += totals[tile];
    before = block_sum(before);
    for (int i = blockIdx.x * TILE + threadIdx.x; i < min(items, (blockIdx.x + 1) * TILE); i += THREADS)
        sums[i] += before;
}

// The first item whose sum is above `mark`, or `items` if there is none: a binary search.
__device__ int first_above(const Units* sums, int items, Units mark) {
    int low = 0, high = items;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (sums[middle] > mark) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}
