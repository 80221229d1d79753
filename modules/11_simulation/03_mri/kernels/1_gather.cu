// A thread for each sample would scatter into every pixel, with an atomic for each term. A thread for each pixel
// gathers, and needs none. But its sum is in global memory, and for all that the compiler knows `image` may overlap
// `samples`. So every term is stored.
//
// Launch: a thread for each pixel.

#include "sample.cuh"

extern "C" __global__ void gather(const Sample* samples, int count, float2* image, int side) {
    const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= side * side) return;
    image[pixel] = {0, 0};
    for (int i = 0; i < count; i++) {
        const float angle = phase(samples[i], place_of(pixel, side));
        add_wave(image[pixel], samples[i], sinf(angle), cosf(angle));
    }
}
