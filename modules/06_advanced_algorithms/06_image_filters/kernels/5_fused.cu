// New: both passes in one kernel, with the row sums in shared memory. They are four times the image's size, and now
// never go to global memory. The price is that the rows of a tile's halo are summed by its neighbour too.
//
// Launch: a block of 256 threads for each tile of 64 rows of 64 samples.

#include "blur.cuh"

constexpr int TILE = 64, THREADS = 256;

extern "C" __global__ void fused(const unsigned char* image, unsigned char* blurred, int height, int width) {
    __shared__ unsigned row_sums[TILE + 2 * RADIUS][TILE];
    const int samples = width * CHANNELS, across = (samples + TILE - 1) / TILE;
    const int lane = threadIdx.x % TILE, sample = blockIdx.x % across * TILE + lane;
    const int top = blockIdx.x / across * TILE;
    const int rows = min(TILE, height - top);

    for (int i = threadIdx.x / TILE; i < rows + 2 * RADIUS && sample < samples; i += THREADS / TILE) {
        row_sums[i][lane] = row_sum(image, nearest(top + i - RADIUS, height), sample, width);
    }
    __syncthreads();  // A column's sums come from several threads.

    for (int row = threadIdx.x / TILE; row < rows && sample < samples; row += THREADS / TILE) {
        unsigned sum = 0;
        for (int i = 0; i < TAPS; i++) sum += weights[i] * row_sums[row + i][lane];
        blurred[size_t(top + row) * samples + sample] = average(sum);
    }
}
