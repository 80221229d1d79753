// All threads read the same sample at once, which is what constant memory is for. It is small, so the host copies a
// chunk of the samples there before each launch, and the launches add up in the image.
//
// Launch: a thread for each pixel. The image starts as zeros.

#include "sample.cuh"

__constant__ Sample chunk[2048];

extern "C" __global__ void constant_memory(int count, float2* image, int side) {
    const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= side * side) return;
    const float2 place = place_of(pixel, side);
    float2 sum = image[pixel];
    for (int i = 0; i < count; i++) {
        float sine, cosine;
        sincosf(phase(chunk[i], place), &sine, &cosine);
        add_wave(sum, chunk[i], sine, cosine);
    }
    image[pixel] = sum;
}
