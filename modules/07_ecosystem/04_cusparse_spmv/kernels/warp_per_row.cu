// y = A x for a matrix in CSR form. A warp takes a row, so its lanes read neighbouring entries.
//
// Launch: blocks of 256 threads, one warp for each row.

#include "warp.cuh"

extern "C" __global__ void warp_per_row(const unsigned* offsets, const unsigned* columns, const float* values,
                                        const float* x, float* y, size_t rows) {
    const size_t row = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) / WARP_SIZE;
    const unsigned lane = threadIdx.x % WARP_SIZE;
    if (row >= rows) return;

    float sum = 0.0f;
    for (unsigned entry = offsets[row] + lane; entry < offsets[row + 1]; entry += WARP_SIZE) {
        sum += values[entry] * x[columns[entry]];
    }
    sum = warp_sum(sum);
    if (lane == 0) y[row] = sum;
}
