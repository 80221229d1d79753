// The coefficients in constant memory, which the host fills before the launch. All of a warp's lanes want the same one
// at the same time, so one read is broadcast to them all, and it does not go through the unit that does loads.
__constant__ float table[TERMS];

extern "C" __global__ void constant(const float* x, float* y, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float at = x[i], sum = 0;
#pragma unroll
    for (int k = 0; k < TERMS; ++k) sum = fmaf(sum, at, table[k]);
    y[i] = sum;
}
