// New: a first layer has so few taps that a product would be over before its pipeline had filled, and its time goes
// into storing y. So a thread keeps one whole window in registers, and meets it with filter after filter.
//
// Launch: a block of THREADS threads for each THREADS pixels of y and each GROUP filters. `bias` may be null.

#include "layer.cuh"

constexpr int THREADS = 128, GROUP = 16, AREA = WINDOW_ROWS * WINDOW_COLS, TAPS = CHANNELS * AREA;

extern "C" __global__ void __launch_bounds__(THREADS)
    few_channels(Layer layer, const float* x, const float* w, const float* bias, float* y) {
    // All lanes read the same weights, four at a time. After them comes the bias.
    __shared__ __align__(16) float weights[GROUP][TAPS / 4 * 4 + 4];
    const int groups = divide_up(layer.filters, GROUP), first = blockIdx.x % groups * GROUP;
    const int filters = min(GROUP, layer.filters - first);
    const Index at(blockIdx.x / groups * THREADS + threadIdx.x, 1, layer.out);
    const bool exists = at.outer < layer.images;

    float window[TAPS];
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) {
        const int row = layer.top_of(at.row) + tap % AREA / WINDOW_COLS,
                  col = layer.left_of(at.col) + tap % WINDOW_COLS;
        window[tap] = exists ? pixel_or_zero(x, layer.in, at.outer * CHANNELS + tap / AREA, row, col) : 0;
    }
    for (int i = threadIdx.x; i < filters * TAPS; i += THREADS) weights[i / TAPS][i % TAPS] = w[first * TAPS + i];
    if (threadIdx.x < filters) weights[threadIdx.x][TAPS] = bias ? bias[first + threadIdx.x] : 0;
    __syncthreads();  // The group's weights are all there.
    if (!exists) return;

    float* output = y + ((at.outer * layer.filters + first) * layer.out.rows + at.row) * layer.out.cols + at.col;
#pragma unroll 4
    for (int filter = 0; filter < filters; filter++) {
        float sum = 0;
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++) sum += weights[filter][tap] * window[tap];
        output[filter * layer.out.area()] = sum + weights[filter][TAPS];
    }
}
