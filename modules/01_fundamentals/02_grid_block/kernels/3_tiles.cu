// Two dimensions: the same formula once for each, and each block covers a tile. x runs along a row, because threads
// that are neighbours in x should touch neighbours in memory.
extern "C" __global__ void tiles(unsigned* block, unsigned* thread, size_t height, size_t width) {
    size_t column = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    size_t row = size_t(blockIdx.y) * blockDim.y + threadIdx.y;
    if (row >= height || column >= width) return;

    // Memory has one dimension: the rows lie end to end. Blocks and threads are numbered the same way, x first.
    size_t i = row * width + column;
    block[i] = blockIdx.y * gridDim.x + blockIdx.x;
    thread[i] = threadIdx.y * blockDim.x + threadIdx.x;
}
