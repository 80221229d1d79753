// Stream compaction: keep the positive elements, in their order. An element's place is the number kept before it,
// which is the exclusive scan of the marks.
//
// Launch: `mark`, the scan, then `compact`, with a thread for each element.

__device__ __forceinline__ bool keep(float value) { return value > 0.0f; }

extern "C" __global__ void mark(const float* x, unsigned* marks, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) marks[i] = keep(x[i]);
}

extern "C" __global__ void compact(const float* x, const unsigned* places, float* kept, unsigned* count, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    if (keep(x[i])) kept[places[i]] = x[i];
    if (i == n - 1) *count = places[i] + keep(x[i]);
}
