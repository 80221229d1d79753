// From floats to bytes and back: x ≈ scale · q, where q is a whole number from -127 to 127.
//
// Launch: a block of 256 threads for each row, except for share_scale, which is one block.

#include "warp.cuh"

constexpr float LARGEST = 127.0f;

// The scale that just fits the row's largest value.
extern "C" __global__ void find_scales(const float* x, float* scales, int cols) {
    const float* row = x + size_t(blockIdx.x) * cols;
    float largest = 0.0f;
#pragma unroll 8
    for (int col = threadIdx.x; col < cols; col += blockDim.x) largest = fmaxf(largest, fabsf(row[col]));
    largest = block_max(largest);
    if (threadIdx.x == 0) scales[blockIdx.x] = largest / LARGEST;
}

// For one scale per tensor: every row gets the largest.
extern "C" __global__ void share_scale(float* scales, int rows) {
    float largest = 0.0f;
    for (int row = threadIdx.x; row < rows; row += blockDim.x) largest = fmaxf(largest, scales[row]);
    largest = block_max(largest);
    for (int row = threadIdx.x; row < rows; row += blockDim.x) scales[row] = largest;
}

extern "C" __global__ void quantize(const float* __restrict__ x, const float* scales, signed char* __restrict__ q,
                                    int cols) {
    const size_t start = size_t(blockIdx.x) * cols;
    // A row of zeros has no scale. A subnormal one is too coarse to keep q in range, hence the clamp.
    const float scale = scales[blockIdx.x] > 0.0f ? scales[blockIdx.x] : 1.0f;
#pragma unroll 8
    for (int col = threadIdx.x; col < cols; col += blockDim.x) {
        q[start + col] = __float2int_rn(fminf(fmaxf(x[start + col] / scale, -LARGEST), LARGEST));
    }
}

extern "C" __global__ void dequantize(const int* __restrict__ sums, const float* a_scales,
                                      const float* __restrict__ b_scales, float* __restrict__ c, int cols) {
    const size_t start = size_t(blockIdx.x) * cols;
    const float a_scale = a_scales[blockIdx.x];
#pragma unroll 8
    for (int col = threadIdx.x; col < cols; col += blockDim.x)
        c[start + col] = sums[start + col] * a_scale * b_scales[col];
}
