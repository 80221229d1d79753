// Cross-entropy as a framework runs it: one kernel for the log of the softmax, and another for the loss and its
// gradient. The first leaves its result in `dlogits`. Together they read the matrix four times and write it twice.
//
// Launch: `log_softmax` and then `separate`, each with a block of whole warps for each row.

#include "labels.cuh"
#include "warp.cuh"

extern "C" __global__ void log_softmax(Batch batch) {
    const float* x = batch.logits + size_t(blockIdx.x) * batch.cols;
    float* y = batch.dlogits + size_t(blockIdx.x) * batch.cols;

    // exp(89) overflows, so the row's largest element is taken from all of them first.
    float largest = x[0], sum = 0;
    for (int col = threadIdx.x; col < batch.cols; col += blockDim.x) largest = fmaxf(largest, x[col]);
    largest = block_max(largest);
    for (int col = threadIdx.x; col < batch.cols; col += blockDim.x) sum += expf(x[col] - largest);
    const float log_sum = logf(block_sum(sum));
    for (int col = threadIdx.x; col < batch.cols; col += blockDim.x) y[col] = (x[col] - largest) - log_sum;
}

extern "C" __global__ void separate(Batch batch) {
    float* y = batch.dlogits + size_t(blockIdx.x) * batch.cols;
    const Label label(batch, blockIdx.x);
    if (label.column() < 0 && threadIdx.x == 0) batch.losses[blockIdx.x] = label.fixed_loss();
    for (int col = threadIdx.x; col < batch.cols; col += blockDim.x) {
        if (col == label.column()) batch.losses[blockIdx.x] = -y[col];
        y[col] = label.scale() * (expf(y[col]) - (col == label.column()));
    }
}
