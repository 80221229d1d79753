// New: loads of 16 bytes, several at a time, and a block for each row. Many more bytes are in flight at once.
//
// Launch: a block of whole warps for each row. The arrays must start at multiples of 16 bytes, as allocations do.

#include "warp.cuh"

constexpr int BATCH = 4;

extern "C" __global__ void vectorized(const float* a, const float* x, float* y, int m, int n) {
    // A triangle's long rows go first, so that the last blocks to start are soon done.
    const int row = LOWER ? m - 1 - blockIdx.x : blockIdx.x;
    const int length = LOWER ? row + 1 : n;
    a += size_t(row) * n;

    // A float4 must lie at a multiple of 16 bytes. A row that starts elsewhere is left to the second loop.
    const int fours = size_t(a) % sizeof(float4) == 0 ? length / 4 : 0;
    float sum = 0.0f;
    for (int first = threadIdx.x; first < fours; first += BATCH * blockDim.x) {
        // All the loads start before the first is needed, so the thread waits for memory once.
        float4 a4[BATCH], x4[BATCH];
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            const int i = first + b * blockDim.x;
            // A is read once and x by every block. __ldcs tells the caches to give up A first.
            a4[b] = i < fours ? __ldcs(reinterpret_cast<const float4*>(a) + i) : float4{};
            x4[b] = i < fours ? reinterpret_cast<const float4*>(x)[i] : float4{};
        }
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            sum += a4[b].x * x4[b].x + a4[b].y * x4[b].y + a4[b].z * x4[b].z + a4[b].w * x4[b].w;
        }
    }
    for (int first = 4 * fours + threadIdx.x; first < length; first += BATCH * blockDim.x) {
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            const int col = first + b * blockDim.x;
            sum += (col < length ? a[col] : 0.0f) * (col < length ? x[col] : 0.0f);
        }
    }

    sum = block_sum(sum);
    if (threadIdx.x == 0) y[row] = sum;
}
