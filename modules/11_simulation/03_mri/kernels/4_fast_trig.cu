// sincosf is some 30 instructions, most of them to be exact for the angle that it is given. __sincosf is three: the
// special function units do the work. Its error grows with the angle, but no faster than that of the angle itself,
// which was rounded to FP32. Those units give 16 results for each SM in a cycle, and that is now the ceiling.
//
// Launch: a thread for each pixel, in blocks of 1024. The image starts as zeros.

#include "sample.cuh"

constexpr int TOGETHER = 32;

__constant__ Sample chunk[2048];

extern "C" __global__ void __launch_bounds__(1024) fast_trig(int count, float2* image, int side) {
    const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    const float2 place = place_of(pixel, side);
    float2 sum = pixel < side * side ? image[pixel] : float2{};
    for (int first = 0; first < count; first += TOGETHER) {
#pragma unroll 8
        for (int i = first; i < min(first + TOGETHER, count); i++) {
            float sine, cosine;
            __sincosf(phase(chunk[i], place), &sine, &cosine);
            add_wave(sum, chunk[i], sine, cosine);
        }
        __syncthreads();  // Only for the cache's sake.
    }
    if (pixel < side * side) image[pixel] = sum;
}
