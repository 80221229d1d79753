// New: the softmax is never stored. One pass finds a row's maximum and its sum together, and a second goes straight
// from the logits to the gradient: two reads and one write.
//
// Launch: a block of whole warps for each row.

#include "exp_sum.cuh"
#include "labels.cuh"
#include "warp.cuh"

extern "C" __global__ void fused(Batch batch) {
    const float* x = batch.logits + size_t(blockIdx.x) * batch.cols;
    float* dx = batch.dlogits + size_t(blockIdx.x) * batch.cols;
    const Label label(batch, blockIdx.x);

    ExpSum own;
    for (int col = threadIdx.x; col < batch.cols; col += blockDim.x) own.add(x[col]);
    const float largest = block_max(own.max);
    const float sum = block_sum(own.sum * quick_exp(own.max - largest)), inverse = 1 / sum;

    if (label.column() < 0 && threadIdx.x == 0) batch.losses[blockIdx.x] = label.fixed_loss();
    for (int col = threadIdx.x; col < batch.cols; col += blockDim.x) {
        const float shifted = x[col] - largest;
        if (col == label.column()) batch.losses[blockIdx.x] = logf(sum) - shifted;
        dx[col] = label.scale() * (quick_exp(shifted) * inverse - (col == label.column()));
    }
}
