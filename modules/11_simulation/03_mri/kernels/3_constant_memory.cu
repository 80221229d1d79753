// All threads read the same sample at once, which is what constant memory is for. It is small, so the host copies a
// chunk of the samples there before each launch, and the launches add up in the image.
//
// The catch is its cache, which holds about 2 KB. Warps that drift apart evict each other's samples, and that is
// several times slower than global memory. So the blocks are large, and a barrier keeps their warps together.
//
// Launch: a thread for each pixel, in blocks of 1024. The image starts as zeros.

#include "sample.cuh"

constexpr int TOGETHER = 32;

__constant__ Sample chunk[2048];

extern "C" __global__ void __launch_bounds__(1024) constant_memory(int count, float2* image, int side) {
    const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    const float2 place = place_of(pixel, side);
    float2 sum = pixel < side * side ? image[pixel] : float2{};
    for (int first = 0; first < count; first += TOGETHER) {
        for (int i = first; i < min(first + TOGETHER, count); i++) {
            float sine, cosine;
            sincosf(phase(chunk[i], place), &sine, &cosine);
            add_wave(sum, chunk[i], sine, cosine);
        }
        __syncthreads();  // Only for the cache's sake.
    }
    if (pixel < side * side) image[pixel] = sum;
}
