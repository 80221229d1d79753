// What every rung of cross-entropy is given, and what a row's label means for it.
#pragma once

#include "dependent_launch.cuh"
#include "pitch.cuh"
#include "upstream.cuh"

// cross_entropy.rs fills it in.
struct Batch {
    Matrix<const Float> logits;
    const int* labels;
    Upstream dloss;
    const float* counted;   // For a mean, the labels that are not ignored. Otherwise null.
    float* losses;          // One for each row.
    Matrix<Float> dlogits;  // It may be `logits`. Null if only the loss is wanted.
    size_t rows;
    int cols, ignore_index;
    float divisor;  // What a reduction other than the mean divides by.
    bool dloss_per_row;
};

// A label comes from the user's data, so it is never used as an index unless it is in range. Making one only starts its
// loads; the first call of a method waits for them.
class Label {
   public:
    __device__ Label(const Batch& batch, size_t row) : batch(batch), label(batch.labels[row]) {
        if (batch.dlogits) dloss = batch.dloss[batch.dloss_per_row ? row : 0];
        // The kernel may have started while the labels were still being counted.
        if (batch.counted) wait_for_last_kernel(), counted = *batch.counted;
    }

    // Negative if the row has no right answer, because its label is ignored or out of range.
    __device__ int column() const { return label != batch.ignore_index && label < batch.cols ? label : -1; }

    // Such a row's loss: 0 if it is ignored, and otherwise NaN.
    __device__ float fixed_loss() const { return label == batch.ignore_index ? 0 : __int_as_float(0x7fc00000); }

    // The gradient is (softmax - one_hot) times this.
    __device__ float scale() const {
        return column() < 0 ? fixed_loss() : __fdividef(dloss, batch.counted ? counted : batch.divisor);
    }

   private:
    const Batch& batch;
    int label;
    float dloss = 0, counted = 0;
};
