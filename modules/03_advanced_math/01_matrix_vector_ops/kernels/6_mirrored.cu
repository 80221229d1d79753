// y = A x for a symmetric A, of which only the lower triangle is stored. Past the diagonal, a row goes on down the
// column of the same number. So every value is read twice, and the second time uncoalesced.
//
// Launch: blocks of 32 x 8 threads, one for every 8 rows.

#include "warp.cuh"

extern "C" __global__ void mirrored(const float* a, const float* x, float* y, int n) {
    const int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= n) return;  // The whole warp leaves, so no shuffle below misses a lane.

    float sum = 0.0f;
    for (int col = threadIdx.x; col < n; col += WARP_SIZE) sum += a[size_t(max(row, col)) * n + min(row, col)] * x[col];
    sum = warp_sum(sum);
    if (threadIdx.x == 0) y[row] = sum;
}
