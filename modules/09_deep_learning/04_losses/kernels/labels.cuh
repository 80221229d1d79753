// What every rung of cross-entropy is given, and what a row's label means for it.
#pragma once

#include "floats.cuh"

// src/cross_entropy.rs fills it in.
struct Batch {
    const Float* logits;
    const int* labels;
    const float* dloss;    // The gradient that arrives from above: one number, or one for each row.
    const float* counted;  // For a mean, the labels that are not ignored. Otherwise null.
    float* losses;         // One for each row.
    Float* dlogits;        // It may be `logits`. Null if only the loss is wanted.
    size_t rows;
    int cols, ignore_index;
    float factor;  // What a reduction other than the mean multiplies each loss by.
    bool dloss_per_row;
};

// A label comes from the user's data, so it is never used as an index unless it is in range.
struct Label {
    int column;   // Negative if the row has no right answer: its label is ignored, or out of range.
    float loss;   // Then the row's loss: 0 if it is ignored, and NaN if it is out of range.
    float scale;  // The gradient is (softmax - one_hot) times this. It too is 0 or NaN in those cases.

    __device__ Label(const Batch& batch, size_t row) {
        const int label = batch.labels[row];
        const bool is_ignored = label == batch.ignore_index;
        column = !is_ignored && label < batch.cols ? label : -1;
        loss = is_ignored ? 0 : __int_as_float(0x7fc00000);
        const float dloss = batch.dlogits ? batch.dloss[batch.dloss_per_row ? row : 0] : 0;
        const float share = batch.counted ? __fdividef(dloss, *batch.counted) : dloss * batch.factor;
        scale = column < 0 ? loss : share;
    }
};
