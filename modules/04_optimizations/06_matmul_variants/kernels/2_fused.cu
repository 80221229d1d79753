// New: the bias and the ReLU are applied while each sum is still in its register, so C is written once and never read.

#include "variant.cuh"

struct BiasRelu : Plain {
    const float* bias;
    __device__ float finish(float sum, int col) const { return relu(sum + bias[col]); }
};

extern "C" __global__ void __launch_bounds__(Loop::THREADS, 1)
    fused(const float* a, const float* b, float* c, int m, int n, int k, const float* bias) {
    const Place place(blockIdx.x, m, n);
    Loop::run_tile(a, b, c, m, n, k, place.row0, place.col0, BiasRelu{{}, bias});
}
