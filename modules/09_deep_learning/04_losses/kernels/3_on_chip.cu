// New: the row stays in registers between the passes, as in the softmax lesson, so it is read once and written once.
// The label costs nothing in those passes: they write a plain scaled softmax, and one thread mends one element after.
//
// Launch: as rows.cuh says.

#include "exp_sum.cuh"
#include "labels.cuh"
#include "rows.cuh"

ROW_KERNEL(64) on_chip(Batch batch) {
    Row row(batch.logits, batch.rows, batch.cols);
    const auto logits = row.hold(batch.logits);
    const Label label(batch, min(row.index, batch.rows - 1));

    // Only the thread that holds the label's element touches it, so the gradient may overwrite the logits.
    bool has_label = false;
    row.for_each_piece([&](Piece piece) { has_label |= unsigned(label.column) - piece.column < piece.size(); });
    const size_t at_label = row.index * batch.cols + label.column;
    const float chosen = has_label ? to_float(batch.logits[at_label]) : 0;

    const ExpSum total = exp_sum(row, logits);
    if (batch.dlogits) {
        const float inverse = 1 / total.sum, factor = label.scale * inverse;
        row.store(batch.dlogits, [=](float x) { return factor * quick_exp(x - total.max); }, logits);
        if (has_label) {
            batch.dlogits[at_label] = from_float<Float>(label.scale * (quick_exp(chosen - total.max) * inverse - 1));
        }
    }
    if (has_label) batch.losses[row.index] = logf(total.sum) - (chosen - total.max);
    if (label.column < 0 && row.is_leader()) batch.losses[row.index] = label.loss;
}
