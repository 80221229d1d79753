// Finds the mean first, and squares only the distances from it. Those are small, so nothing cancels. The price is one
// more read of the row. RMSNorm (CENTERED is 0) has no mean, and so neither the danger nor the price.
//
// Launch: a block of THREADS for each row.

#include "last_pass.cuh"
#include "warp.cuh"

extern "C" __global__ void mean_first(const Float* x, Float* y, const Float* weight, const Float* bias, float* saved,
                                      size_t rows, int cols, float epsilon) {
    x += size_t(blockIdx.x) * cols;

    float mean = 0;
    if (CENTERED) {
        for (int i = threadIdx.x; i < cols; i += THREADS) mean += to_float(x[i]);
        mean = block_sum(mean) / cols;
    }

    float squares = 0;
    for (int i = threadIdx.x; i < cols; i += THREADS) {
        const float distance = to_float(x[i]) - mean;
        squares += distance * distance;
    }
    const float variance = block_sum(squares) / cols;

    const Statistics own = CENTERED ? centered(mean, variance) : Statistics{0, variance};
    last_pass(own, x, y, weight, bias, saved, rows, cols, epsilon);
}
