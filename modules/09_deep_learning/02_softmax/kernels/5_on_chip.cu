// Reads each row once, 16 bytes at a time, and keeps it in registers between the passes. The team that shares a row is
// as large as the row needs: a few lanes for ten elements, and a cluster of blocks for a vocabulary.
//
// rows.cuh deals the row out, and exp_sum.cuh reduces it. y may be x.
//
// Launch: see rows.cuh.

#include "exp_sum.cuh"
#include "rows.cuh"

ROW_KERNEL(64) on_chip(const Float* x, Float* y, size_t rows, int cols) {
    Row row(x, rows, cols);
    const auto logits = row.hold(x);
    const ExpSum total = exp_sum(row, logits);

    // A row of nothing but -inf has a sum of 0, and so becomes 0 * inf: NaN, as in PyTorch.
    const float scale = 1 / total.sum;
    row.store(y, [=](float x) { return quick_exp(x - total.max) * scale; }, logits);
}
