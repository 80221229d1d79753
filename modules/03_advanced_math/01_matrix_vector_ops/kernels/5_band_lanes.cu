// New: a few lanes share a row. A whole warp would mostly idle on a narrow band, and a single thread reads it
// uncoalesced. The host picks the number, a power of two up to 32, so that a lane has about BATCH values.
//
// Launch: blocks of lanes x (256 / lanes) threads; threadIdx.y counts rows.

#include "warp.cuh"

constexpr int BATCH = 8;

extern "C" __global__ void band_lanes(const float* band, const float* x, float* y, int n, int width, int below) {
    const int lanes = blockDim.x, row = blockIdx.x * blockDim.y + threadIdx.y;
    const int first_col = row - below, begin = max(0, -first_col);
    // A row past the end is empty. Its lanes must stay, since the warp's other rows shuffle with them.
    const int end = row < n ? min(width, n - first_col) : 0;
    band += size_t(row) * width;

    float sum = 0.0f;
    for (int d0 = begin + threadIdx.x; d0 < end; d0 += BATCH * lanes) {
        // All the loads start before the first is needed, so the thread waits for memory once.
        float values[BATCH], xs[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            const int d = d0 + i * lanes;
            values[i] = d < end ? band[d] : 0.0f;
            xs[i] = d < end ? x[first_col + d] : 0.0f;
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) sum += values[i] * xs[i];
    }
    for (int distance = lanes / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    if (row < n && threadIdx.x == 0) y[row] = sum;
}
