// Colour to grey, with a thread for each pixel. Every load and store moves a single byte.
//
// Launch: a thread for each pixel.

#include "luma.cuh"

extern "C" __global__ void per_pixel(const unsigned char* image, unsigned char* grey, size_t pixels) {
    const size_t pixel = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (pixel < pixels) grey[pixel] = luma(image + pixel * CHANNELS);
}
