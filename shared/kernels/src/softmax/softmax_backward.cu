// Softmax's gradient, with both rows held in registers. dx may be dy. With LOGARITHM it is log-softmax's.
//
// Launch: see rows.cuh.

#include "exp_sum.cuh"
#include "matrix_row.cuh"

ROW_KERNEL(64)
backward_on_chip(Matrix<const Float> y, Matrix<const Float> dy, Matrix<Float> dx, size_t rows, int cols) {
    MatrixRow row(y, rows, cols);
    const auto outputs = row.hold(y), gradients = row.hold(dy);
#if LOGARITHM
    const float total = row.sum([](float dy) { return dy; }, gradients);
    row.store(dx, [=](float y, float dy) { return dy - quick_exp(y) * total; }, outputs, gradients);
#else
    const float mean_dy = row.sum([](float y, float dy) { return y * dy; }, outputs, gradients);
    row.store(dx, [=](float y, float dy) { return y * (dy - mean_dy); }, outputs, gradients);
#endif
}
