// sincosf is some 30 instructions, most of them to be exact for the angle that it is given. __sincosf is three: the
// special function units do the work. Its error grows with the angle, but no faster than that of the angle itself,
// which was rounded to FP32. Those units now set the pace, at 16 results for each SM in a cycle.
//
// Launch: a thread for each pixel. The image starts as zeros.

#include "sample.cuh"

__constant__ Sample chunk[2048];

extern "C" __global__ void fast_trig(int count, float2* image, int side) {
    const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= side * side) return;
    const float2 place = place_of(pixel, side);
    float2 sum = image[pixel];
#pragma unroll 8
    for (int i = 0; i < count; i++) {
        float sine, cosine;
        __sincosf(phase(chunk[i], place), &sine, &cosine);
        add_wave(sum, chunk[i], sine, cosine);
    }
    image[pixel] = sum;
}
