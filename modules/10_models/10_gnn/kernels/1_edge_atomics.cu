// Each edge carries its source's features, times its weight, to its target. All edges are equal work, but those of one
// target meet in its row, so every product costs an atomic.
//
// Launch: a thread for each feature of each edge. y starts as zeros.

extern "C" __global__ void edge_atomics(const unsigned* targets, const unsigned* sources, const float* weights,
                                        const float* x, float* y, int edges, int features) {
    const size_t thread = size_t(blockIdx.x) * blockDim.x + threadIdx.x, width = features;
    const size_t edge = thread / width, feature = thread % width;
    if (edge >= edges) return;
    atomicAdd(&y[targets[edge] * width + feature], weights[edge] * x[sources[edge] * width + feature]);
}
