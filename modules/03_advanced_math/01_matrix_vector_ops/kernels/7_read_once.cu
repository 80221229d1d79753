// New: each value of the triangle is read once and used twice, as A[row][col] for y[row] and as A[col][row] for y[col].
// Many blocks then add to each element of y, so they use atomics, and y must start as zeros.
//
// Launch: blocks of 32 x WARPS threads, one for each tile of HEIGHT x WIDTH; blockIdx.x counts columns, blockIdx.y
// rows.

#include "warp.cuh"

constexpr int WARPS = 4, ROWS = 16;  // A lane has four neighbouring columns in each of its warp's ROWS rows.
constexpr int HEIGHT = WARPS * ROWS, WIDTH = 4 * WARP_SIZE;

// Adds this warp's share of each row to y, and its share of the lane's columns to col_sums. A WHOLE tile is aligned and
// lies inside the triangle, so the compiler drops every test.
template <bool WHOLE>
__device__ void multiply_rows(const float* a, const float* x, float* y, int n, int row0, int col0, float* col_sums) {
    const auto stored = [&](int row, int col) { return WHOLE || (row < n && col <= row); };
    float values[ROWS][4], x_cols[4];
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const float* from = a + size_t(row0 + i) * n + col0;
        if constexpr (WHOLE) {
            const float4 four = __ldcs(reinterpret_cast<const float4*>(from));
            values[i][0] = four.x, values[i][1] = four.y, values[i][2] = four.z, values[i][3] = four.w;
        } else {
            for (int j = 0; j < 4; j++) values[i][j] = stored(row0 + i, col0 + j) ? from[j] : 0.0f;
        }
    }
    for (int j = 0; j < 4; j++) x_cols[j] = WHOLE || col0 + j < n ? x[col0 + j] : 0.0f;

    float own_row_sum = 0.0f;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const int row = row0 + i;
        const float x_row = WHOLE || row < n ? x[row] : 0.0f;
        float sum = 0.0f;
        for (int j = 0; j < 4; j++) {
            if (stored(row, col0 + j)) sum += values[i][j] * x_cols[j];
            // The diagonal is its own mirror image, and counts once.
            if (WHOLE || (row < n && col0 + j < row)) col_sums[j] += values[i][j] * x_row;
        }
        sum = warp_sum(sum);
        if (threadIdx.x == i) own_row_sum = sum;
    }
    // Lane i has kept row i's sum, so one coalesced atomic adds them all.
    if (threadIdx.x < ROWS && row0 + threadIdx.x < n) atomicAdd(&y[row0 + threadIdx.x], own_row_sum);
}

extern "C" __global__ void __launch_bounds__(WARPS* WARP_SIZE)
    read_once(const float* a, const float* x, float* y, int n) {
    __shared__ float4 of_warp[WARPS][WARP_SIZE];
    const int top = blockIdx.y * HEIGHT, left = blockIdx.x * WIDTH;
    if (left >= top + HEIGHT) return;  // The whole tile is above the diagonal.

    const int row0 = top + threadIdx.y * ROWS, col0 = left + 4 * threadIdx.x;
    float sums[4] = {};
    if (n % 4 == 0 && left + WIDTH <= top && top + HEIGHT <= n) {
        multiply_rows<true>(a, x, y, n, row0, col0, sums);
    } else {
        multiply_rows<false>(a, x, y, n, row0, col0, sums);
    }
    of_warp[threadIdx.y][threadIdx.x] = {sums[0], sums[1], sums[2], sums[3]};
    __syncthreads();  // Every warp has written its column sums before they are added up.

    const int col = threadIdx.y * WARP_SIZE + threadIdx.x;
    if (col >= WIDTH || left + col >= n) return;
    float sum = 0.0f;
    for (int warp = 0; warp < WARPS; warp++) sum += reinterpret_cast<const float*>(of_warp[warp])[col];
    atomicAdd(&y[left + col], sum);
}
