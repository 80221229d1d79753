// Three dimensions: each block covers a box, and the layers lie end to end in memory.
extern "C" __global__ void boxes(unsigned* block, unsigned* thread, size_t depth, size_t height, size_t width) {
    size_t column = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    size_t row = size_t(blockIdx.y) * blockDim.y + threadIdx.y;
    size_t layer = size_t(blockIdx.z) * blockDim.z + threadIdx.z;
    if (layer >= depth || row >= height || column >= width) return;

    size_t i = (layer * height + row) * width + column;
    block[i] = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    thread[i] = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
