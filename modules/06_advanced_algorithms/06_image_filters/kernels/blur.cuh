// What the blurs share. The host defines CHANNELS, RADIUS and WEIGHT_SUM, and fills `weights`. The weight of the pixel
// i rows and j columns into the window is weights[i] * weights[j].
//
// A row is taken as width * CHANNELS samples, so that lanes read neighbouring bytes whatever the channels.
#pragma once

constexpr int TAPS = 2 * RADIUS + 1;
__constant__ unsigned weights[TAPS];

// Beyond the image's edge, the last pixel repeats.
__device__ __forceinline__ int nearest(int index, int count) { return min(max(index, 0), count - 1); }

// The weighted sum along a row, around one of its samples.
__device__ __forceinline__ unsigned row_sum(const unsigned char* image, int row, int sample, int width) {
    const unsigned char* channel = image + size_t(row) * width * CHANNELS + sample % CHANNELS;
    unsigned sum = 0;
    for (int j = 0; j < TAPS; j++) {
        sum += weights[j] * channel[nearest(sample / CHANNELS + j - RADIUS, width) * CHANNELS];
    }
    return sum;
}

// The only rounding. WEIGHT_SUM is at most 4096, so a window's sum fits in 32 bits.
__device__ __forceinline__ unsigned rounded_mean(unsigned window_sum) {
    constexpr unsigned TOTAL = WEIGHT_SUM * WEIGHT_SUM;
    // A mean is under 256, which the compiler cannot know. With a small total, one multiplication is then exact.
    if constexpr (TOTAL <= 256) return (window_sum + TOTAL / 2) * (((1 << 24) + TOTAL - 1) / TOTAL) >> 24;
    return (window_sum + TOTAL / 2) / TOTAL;
}

__device__ __forceinline__ unsigned char average(unsigned window_sum) { return rounded_mean(window_sum); }

// This thread's place among all the image's samples, in a launch with a thread for each.
struct Sample {
    size_t index;
    int row, in_row;

    __device__ Sample(int width)
        : index(size_t(blockIdx.x) * blockDim.x + threadIdx.x),
          row(index / (width * CHANNELS)),
          in_row(index % (width * CHANNELS)) {}
};
