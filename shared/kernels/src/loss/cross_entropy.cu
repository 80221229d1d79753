// The row stays in registers between the passes, as in softmax.cu, so it is read once and written once.
// The label costs nothing in those passes: they write a plain scaled softmax, and one thread mends one element after.
//
// Launch: as rows.cuh says.

#include "exp_sum.cuh"
#include "labels.cuh"
#include "matrix_row.cuh"

ROW_KERNEL(64) on_chip(Batch batch) {
    MatrixRow row(batch.logits, batch.rows, batch.cols);
    const auto logits = row.hold(batch.logits);
    row.prefetch_for_later(batch.logits);
    const Label label(batch, min(row.index, batch.rows - 1));
    const ExpSum total = exp_sum(row, logits);

    // Only the thread that holds the label's element touches it, so the gradient may overwrite the logits.
    const int column = label.column();
    bool has_label = false;
    row.for_each_piece([&](Piece piece) { has_label |= unsigned(column) - piece.column < piece.size(); });
    const size_t at_logit = row.index * pitch_of(batch.logits, batch.cols) + column;
    const size_t at_gradient = row.index * pitch_of(batch.dlogits, batch.cols) + column;
    Float chosen;
    if (has_label) chosen = first_of(batch.logits)[at_logit];

    const float inverse = __fdividef(1, total.sum), scale = label.scale(), factor = scale * inverse;
    if (batch.dlogits) row.store(batch.dlogits, [=](float x) { return factor * quick_exp(x - total.max); }, logits);
    if (has_label) {
        const float shifted = to_float(chosen) - total.max;
        batch.losses[row.index] = logf(total.sum) - shifted;
        if (batch.dlogits)
            first_of(batch.dlogits)[at_gradient] = from_float<Float>(scale * (quick_exp(shifted) * inverse - 1));
    }
    if (column < 0 && row.is_leader()) batch.losses[row.index] = label.fixed_loss();
}
