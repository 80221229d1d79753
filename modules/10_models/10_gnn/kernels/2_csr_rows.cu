// With the edges sorted by target (CSR), a thread can gather its own sum in a register, and write it once. Neighbouring
// threads take neighbouring features, so they read a source's row together. But a thread's work is now its node's
// degree, and the whole launch waits for the largest hub.
//
// Launch: a thread for each feature of each node.

extern "C" __global__ void csr_rows(const unsigned* offsets, const unsigned* sources, const float* weights,
                                    const float* x, float* y, int nodes, int features) {
    const size_t thread = size_t(blockIdx.x) * blockDim.x + threadIdx.x, width = features;
    const size_t node = thread / width, feature = thread % width;
    if (node >= nodes) return;
    float sum = 0;
    for (unsigned edge = offsets[node]; edge < offsets[node + 1]; edge++) {
        sum += weights[edge] * x[sources[edge] * width + feature];
    }
    y[thread] = sum;
}
