// With the row in registers a second pass costs no memory traffic, so the plain method is the fastest as well. It is
// LayerNorm if CENTERED is 1, and RMSNorm if it is 0. y may be x.
//
// Launch: see rows.cuh.

#include "rows.cuh"
#include "statistics.cuh"

__device__ __forceinline__ Statistics statistics_of(Row& row, const HeldRow<Float>& x, int cols) {
    const float share = __fdividef(1, cols);
    if (!CENTERED) return {0, row.sum([](float x) { return x * x; }, x) * share};

    // The distances from a rounded mean do not quite add up to 0, and what they leave corrects it. So a row of equal
    // elements comes out as zeros, and not as a rounding error divided by the root of epsilon.
    const float guess = row.sum([](float x) { return x; }, x) * share;
    const float2 sums = row.sums([=](float x) { return float2{x - guess, (x - guess) * (x - guess)}; }, x);
    const float correction = sums.x * share;
    return centered(guess + correction, fabsf(sums.y * share - correction * correction));
}

// With __restrict__, the compiler would load so many weights early that it ran out of registers.
ROW_KERNEL(64)
on_chip(const Float* x, Float* y, const Float* weight, const Float* bias, float* saved, size_t rows, int cols,
        float epsilon) {
    Row row(x, rows, cols);
    const auto held = row.hold(x);
    row.prefetch_for_later(x);
    const Statistics own = statistics_of(row, held, cols);
    if (saved && row.is_leader()) own.save(saved, row.index, rows);

    const float scale = own.scale(epsilon);
    const auto normalize = [=](float x, float weight, float bias) { return (x - own.mean) * scale * weight + bias; };
    row.store(y, normalize, held, PerColumn<Float>{weight, 1}, PerColumn<Float>{bias, 0});
}
