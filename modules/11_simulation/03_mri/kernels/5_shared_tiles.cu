// Shared memory broadcasts too, and a block decides what it holds, so nothing is evicted. It needs no copies, and one
// launch does it all. Two pixels share each load.
//
// Launch: blocks of TILE, with a thread for each PIXELS pixels.

#include "sample.cuh"

constexpr int TILE = 256, PIXELS = 2;

extern "C" __global__ void __launch_bounds__(TILE)
    shared_tiles(const Sample* samples, int count, float2* image, int side) {
    __shared__ Sample tile[TILE];
    const int start = blockIdx.x * TILE * PIXELS + threadIdx.x;
    float2 places[PIXELS], sums[PIXELS] = {};
    for (int k = 0; k < PIXELS; k++) places[k] = place_of(start + k * TILE, side);

    for (int first = 0; first < count; first += TILE) {
        tile[threadIdx.x] = first + threadIdx.x < count ? samples[first + threadIdx.x] : Sample{};
        __syncthreads();  // The tile is whole.
#pragma unroll 8
        for (int i = 0; i < TILE; i++) {
#pragma unroll
            for (int k = 0; k < PIXELS; k++) {
                float sine, cosine;
                __sincosf(phase(tile[i], places[k]), &sine, &cosine);
                add_wave(sums[k], tile[i], sine, cosine);
            }
        }
        __syncthreads();  // All have used it.
    }
    for (int k = 0; k < PIXELS; k++) {
        if (start + k * TILE < side * side) image[start + k * TILE] = sums[k];
    }
}
