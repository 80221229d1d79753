// What follows the sum of the gradients' squares.
//
// Launch: `finish_norm` with one thread; `clip` with a block of THREADS threads for every THREADS * LOADS packs, and at
// least one.

#include "floats.cuh"
#include "scalar.cuh"

// Either result may be null.
extern "C" __global__ void finish_norm(const float* squares, Scalar<float> scale, Scalar<float> max_norm, float* norm,
                                       float* factor) {
    const float length = sqrtf(*squares) * fabsf(scale.get()), most = max_norm.get();
    if (norm) *norm = length;
    if (!factor) return;
    const bool is_usable = isfinite(length) && most >= 0.0f;
    *factor = is_usable ? scale.get() * fminf(most / (length + 1e-6f), 1.0f) : __int_as_float(0x7fc00000);
}

constexpr int THREADS = 256, LOADS = 4, WIDTH = 16 / sizeof(Float);

extern "C" __global__ void __launch_bounds__(THREADS) clip(Float* gradients, size_t n, const float* factor) {
    // Most steps need no clipping, and then cost no traffic.
    const float by = *factor;
    if (!(by < 1.0f)) return;

    // The first block also takes the elements before the first whole pack, and after the last.
    const size_t head = min(n, -size_t(gradients) % 16 / sizeof(Float)), packs = (n - head) / WIDTH;
    const size_t edge = threadIdx.x < head ? threadIdx.x : packs * WIDTH + threadIdx.x;
    if (blockIdx.x == 0 && edge < n) gradients[edge] = from_float<Float>(to_float(gradients[edge]) * by);

    const size_t first = size_t(blockIdx.x) * THREADS * LOADS + threadIdx.x;
    float values[LOADS][WIDTH];
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
        const size_t pack = first + load * THREADS;
        if (pack < packs) load_pack(values[load], gradients + head + pack * WIDTH);
    }
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
        const size_t pack = first + load * THREADS;
        if (pack >= packs) break;
        for (float& value : values[load]) value *= by;
        store_pack(gradients + head + pack * WIDTH, values[load]);
    }
}
