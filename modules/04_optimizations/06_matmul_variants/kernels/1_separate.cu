// C = max(C + bias, 0), as a second pass after a plain product. It reads and writes all of C once more.
//
// Launch: a block of 256 threads for each row of C.

#include "variant.cuh"

extern "C" __global__ void separate(float* __restrict__ c, const float* __restrict__ bias, int n) {
    float* row = c + size_t(blockIdx.x) * n;
#pragma unroll 4
    for (int col = threadIdx.x; col < n; col += blockDim.x) row[col] = relu(row[col] + bias[col]);
}
