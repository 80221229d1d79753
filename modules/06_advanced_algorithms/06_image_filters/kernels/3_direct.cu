// A blur, with a thread for each sample, which reads its whole window: TAPS x TAPS loads.
//
// Launch: a thread for each sample.

#include "blur.cuh"

extern "C" __global__ void direct(const unsigned char* image, unsigned char* blurred, int height, int width) {
    const Sample at(width);
    if (at.row >= height) return;
    unsigned sum = 0;
    for (int i = 0; i < TAPS; i++) {
        sum += weights[i] * row_sum(image, nearest(at.row + i - RADIUS, height), at.in_row, width);
    }
    blurred[at.index] = average(sum);
}
