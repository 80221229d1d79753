// The ceiling for the direct sum: sines and cosines, and little else. Their squares add up to `count`, which is
// checked.
//
// Launch: as many blocks as run at once.

extern "C" __global__ void sincos_rate(int count, float* sums) {
    float angle = threadIdx.x, sum = 0;
#pragma unroll 16
    for (int i = 0; i < count; i++, angle += 0x1p-10f) {
        float sine, cosine;
        __sincosf(angle, &sine, &cosine);
        sum += sine * sine + cosine * cosine;
    }
    sums[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
