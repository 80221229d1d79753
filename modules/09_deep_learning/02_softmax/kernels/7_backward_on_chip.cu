// The same gradient with both rows held in registers. dx may be dy.
//
// Launch: see rows.cuh.

#include "rows.cuh"

ROW_KERNEL(64) backward_on_chip(const Float* y, const Float* dy, Float* dx, size_t rows, int cols) {
    Row row(y, rows, cols);
    const auto outputs = row.hold(y), gradients = row.hold(dy);
    const float mean_dy = row.sum([](float y, float dy) { return y * dy; }, outputs, gradients);
    row.store(dx, [=](float y, float dy) { return y * (dy - mean_dy); }, outputs, gradients);
}
