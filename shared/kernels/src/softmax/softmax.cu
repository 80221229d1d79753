// Reads each row once, 16 bytes at a time, and keeps it in registers between the passes. The team that shares a row is
// as large as the row needs: a few lanes for ten elements, and a cluster of blocks for a vocabulary.
//
// rows.cuh deals the row out, and exp_sum.cuh reduces it. y may be x. With LOGARITHM it is log-softmax.
//
// Launch: see rows.cuh.

#include "exp_sum.cuh"
#include "matrix_row.cuh"

ROW_KERNEL(64) on_chip(Matrix<const Float> x, Matrix<Float> y, size_t rows, int cols) {
    MatrixRow row(x, rows, cols);
    const auto logits = row.hold(x);
    const ExpSum total = exp_sum(row, logits);

    // A row of nothing but -inf has a sum of 0, and so becomes 0 * inf: NaN, as in PyTorch.
    const float scale = 1 / total.sum, log_sum = logf(total.sum);
    const auto result = [=](float x) {
        return LOGARITHM ? (x - total.max) - log_sum : quick_exp(x - total.max) * scale;
    };
    row.store(y, result, logits);
}
