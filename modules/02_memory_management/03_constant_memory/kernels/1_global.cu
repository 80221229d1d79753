// A polynomial at each x, by Horner's rule. Its TERMS coefficients, highest power first, are in global memory, so each
// multiply-add needs a load, though every thread loads the same values.
extern "C" __global__ void global(const float* x, float* y, size_t n, const float* table) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float at = x[i], sum = 0;
#pragma unroll
    for (int k = 0; k < TERMS; ++k) sum = fmaf(sum, at, table[k]);
    y[i] = sum;
}
