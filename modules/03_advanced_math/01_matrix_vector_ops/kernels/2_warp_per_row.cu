// New: a warp shares a row, so its loads are coalesced and there are 32 times the threads. Shuffles add up the lanes.
//
// Launch: blocks of 32 x 8 threads, one for every 8 rows.

#include "warp.cuh"

extern "C" __global__ void warp_per_row(const float* a, const float* x, float* y, int m, int n) {
    const int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= m) return;  // The whole warp leaves, so no shuffle below misses a lane.
    const int length = LOWER ? row + 1 : n;

    float sum = 0.0f;
    for (int col = threadIdx.x; col < length; col += WARP_SIZE) sum += a[size_t(row) * n + col] * x[col];
    sum = warp_sum(sum);
    if (threadIdx.x == 0) y[row] = sum;
}
