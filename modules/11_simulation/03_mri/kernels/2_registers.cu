// The sum stays in registers, and the sine and cosine share their work.
//
// Launch: a thread for each pixel.

#include "sample.cuh"

extern "C" __global__ void registers(const Sample* samples, int count, float2* image, int side) {
    const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= side * side) return;
    const float2 place = place_of(pixel, side);
    float2 sum{};
    for (int i = 0; i < count; i++) {
        const Sample sample = samples[i];
        float sine, cosine;
        sincosf(phase(sample, place), &sine, &cosine);
        add_wave(sum, sample, sine, cosine);
    }
    image[pixel] = sum;
}
