// Reduces an array of outer x length x inner packs along its middle dimension. A pack is WIDTH elements. They are
// neighbours in the result too or, if `folds`, neighbours along the dimension that is reduced.
//
// A block's threads stand `across` neighbouring packs of the result, and `down` of them share each. Threads that are
// left over form further such groups.
//
// Launch: blocks of THREADS threads, one for each THREADS / down packs of the result. The grid's rows each take a part
// of the length, and write a result of their own.

#include "floats.cuh"
#include "operation.cuh"

constexpr int THREADS = 256;
constexpr int LOADS = WIDTH == 1 ? 8 : 4;

// The strides count elements. `step` leads from a pack to the next along the length.
struct Shape {
    size_t results, length, inner, part_length, outer_stride, step;
};

extern "C" __global__ void __launch_bounds__(THREADS)
    along(const Float* __restrict__ x, float* y, const Shape shape, unsigned across, unsigned down, bool folds,
          bool accumulates) {
    const auto [results, length, inner, part_length, outer_stride, step] = shape;
    __shared__ float shared[WIDTH][THREADS];
    const unsigned t = threadIdx.x, member = t / across % down;
    const size_t result = size_t(blockIdx.x) * (THREADS / down) + t / (across * down) * across + t % across;
    const size_t end = result < results ? min(length, (blockIdx.y + 1) * part_length) : 0;
    x += result / inner * outer_stride + result % inner * WIDTH;

    float values[WIDTH];
    for (float& value : values) value = NEUTRAL;
    const auto take = [&](const float (&pack)[WIDTH]) {
        for (int k = 0; k < WIDTH; k++) values[k] = combine(values[k], pack[k]);
    };
    // Several loads start before the first is used, so that their waits overlap.
    size_t i = blockIdx.y * part_length + member;
    for (; i + (LOADS - 1) * down < end; i += LOADS * down) {
        float packs[LOADS][WIDTH];
#pragma unroll
        for (int load = 0; load < LOADS; load++) load_pack(packs[load], x + (i + load * down) * step);
#pragma unroll
        for (int load = 0; load < LOADS; load++) take(packs[load]);
    }
    for (; i < end; i += down) {
        float pack[WIDTH];
        load_pack(pack, x + i * step);
        take(pack);
    }

    const int kept = folds ? 1 : WIDTH;
    if (folds) {
        for (int k = 1; k < WIDTH; k++) values[0] = combine(values[0], values[k]);
    }
    // The upper half of the members hand their values to the lower half, and each does so only once.
    for (unsigned half = down / 2; half > 0; half /= 2) {
#pragma unroll
        for (int k = 0; k < WIDTH; k++) {
            if (k < kept && member >= half && member < 2 * half) shared[k][t] = values[k];
        }
        __syncthreads();  // They are written before they are read.
#pragma unroll
        for (int k = 0; k < WIDTH; k++) {
            if (k < kept && member < half) values[k] = combine(values[k], shared[k][t + half * across]);
        }
    }
    if (member > 0 || result >= results) return;
    y += (blockIdx.y * results + result) * kept;
#pragma unroll
    for (int k = 0; k < WIDTH; k++) {
        if (k < kept) y[k] = accumulates ? y[k] + values[k] : values[k];
    }
}
