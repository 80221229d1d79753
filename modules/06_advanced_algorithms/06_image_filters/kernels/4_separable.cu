// New: in `direct`, TAPS different threads work out each row sum. Here one kernel stores them all, and a second adds
// them down the columns: 2 TAPS loads for a sample. The sums are kept whole, so the result is the same to the bit.
//
// Launch: `along_rows` and then `separable`, each with a thread for each sample.

#include "blur.cuh"

extern "C" __global__ void along_rows(const unsigned char* image, unsigned* row_sums, int height, int width) {
    const Sample at(width);
    if (at.row < height) row_sums[at.index] = row_sum(image, at.row, at.in_row, width);
}

extern "C" __global__ void separable(const unsigned* row_sums, unsigned char* blurred, int height, int width) {
    const Sample at(width);
    if (at.row >= height) return;
    unsigned sum = 0;
    for (int i = 0; i < TAPS; i++) {
        sum += weights[i] * row_sums[size_t(nearest(at.row + i - RADIUS, height)) * width * CHANNELS + at.in_row];
    }
    blurred[at.index] = average(sum);
}
