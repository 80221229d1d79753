// What STEPS payments of x are worth, if what has been paid loses 1/1024 of its value at each. The host defines STEPS.
// A thread moves 8 bytes, whatever STEPS is, and does two operations in each step.
extern "C" __global__ void one_each(const float* x, float* y, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float payment = x[i], worth = 0;
#pragma unroll
    for (int step = 0; step < STEPS; ++step) worth = worth * 0.9990234375f + payment;
    y[i] = worth;
}
