// New: 16 pixels for each thread. A pixel of three bytes fits no wide load, but 16 of them are exactly three loads of
// 16 bytes, and their greys are one store.
//
// Launch: a thread for every 16 pixels, rounded up. Both arrays must start at multiples of 16 bytes.

#include "luma.cuh"

constexpr int GROUP = 16;

extern "C" __global__ void vectorized(const unsigned char* __restrict__ image, unsigned char* __restrict__ grey,
                                      size_t pixels) {
    const size_t first = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) * GROUP;
    if (first + GROUP > pixels) {
        for (size_t pixel = first; pixel < pixels; pixel++) grey[pixel] = luma(image + pixel * CHANNELS);
        return;
    }

    uint4 loaded[CHANNELS];
#pragma unroll
    for (int i = 0; i < CHANNELS; i++) loaded[i] = reinterpret_cast<const uint4*>(image + first * CHANNELS)[i];

    // Every index is a constant, so the bytes are picked out of registers.
    const unsigned char* samples = reinterpret_cast<const unsigned char*>(loaded);
    unsigned words[GROUP / 4] = {};
#pragma unroll
    for (int i = 0; i < GROUP; i++) words[i / 4] |= unsigned(luma(samples + i * CHANNELS)) << (i % 4 * 8);
    *reinterpret_cast<uint4*>(grey + first) = {words[0], words[1], words[2], words[3]};
}
