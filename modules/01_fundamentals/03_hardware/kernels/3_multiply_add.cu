// All arithmetic and almost no memory: between one load and one store, each thread does CHAINS * STEPS multiply-adds.
// The host defines both numbers.
extern "C" __global__ void multiply_add(const float* x, float* y, size_t n, float factor, float addend) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;

    // A step must wait for the one before it. With several chains, there is always another that is ready.
    float value[CHAINS];
    for (int chain = 0; chain < CHAINS; ++chain) value[chain] = x[i] + chain;

    // Unrolled, so that counting the steps takes next to none of the time.
#pragma unroll 32
    for (int step = 0; step < STEPS; ++step) {
        for (int chain = 0; chain < CHAINS; ++chain) value[chain] = fmaf(value[chain], factor, addend);
    }

    // The compiler deletes any work whose result is not stored.
    float sum = 0;
    for (int chain = 0; chain < CHAINS; ++chain) sum += value[chain];
    y[i] = sum;
}
