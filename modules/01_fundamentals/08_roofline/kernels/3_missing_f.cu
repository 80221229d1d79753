// The first rung, less one letter. Without its `f` the constant is a double, so each step converts `worth` to a double
// and back. Conversions have a roof of their own, far below that of FP32.
extern "C" __global__ void missing_f(const float* x, float* y, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float payment = x[i], worth = 0;
#pragma unroll
    for (int step = 0; step < STEPS; ++step) worth = worth * 0.9990234375 + payment;
    y[i] = worth;
}
