// WRONG ON PURPOSE. The variance is E[x^2] - E[x]^2, so one pass over the row can find both sums. That is true on
// paper. But if the mean is large beside the spread, the two terms agree in all the digits that a float has, and their
// difference is rounding error. It may even be negative.
//
// Launch: a block of THREADS for each row.

#include "last_pass.cuh"
#include "warp.cuh"

extern "C" __global__ void mean_of_squares(const Float* x, Float* y, const Float* weight, const Float* bias,
                                           float* saved, size_t rows, int cols, float epsilon) {
    x += size_t(blockIdx.x) * cols;

    float sum = 0, squares = 0;
    for (int i = threadIdx.x; i < cols; i += THREADS) {
        const float value = to_float(x[i]);
        sum += value;
        squares += value * value;
    }
    const float mean = block_sum(sum) / cols;
    const float variance = block_sum(squares) / cols - mean * mean;

    last_pass(centered(mean, variance), x, y, weight, bias, saved, rows, cols, epsilon);
}
