// The same bytes and the same operations, with four elements for each thread. The roofs have not moved, but four times
// as many bytes are in flight at once, and an index is worked out a quarter as often.
extern "C" __global__ void four_each(const float* x, float* y, size_t n) {
    size_t first = size_t(blockIdx.x) * blockDim.x * 4 + threadIdx.x;
    float payment[4], worth[4] = {};
#pragma unroll
    for (int k = 0; k < 4; ++k) payment[k] = first + k * blockDim.x < n ? x[first + k * blockDim.x] : 0;
#pragma unroll 32
    for (int step = 0; step < STEPS; ++step) {
#pragma unroll
        for (int k = 0; k < 4; ++k) worth[k] = worth[k] * 0.9990234375f + payment[k];
    }
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        if (first + k * blockDim.x < n) y[first + k * blockDim.x] = worth[k];
    }
}
