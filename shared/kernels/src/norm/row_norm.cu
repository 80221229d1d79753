// With the row in registers a second pass costs no memory traffic, so the plain method is the fastest as well. It is
// LayerNorm if CENTERED is 1, and RMSNorm if it is 0. y may be x.
//
// With HAS_RESIDUAL it writes sum = x + residual, and normalizes that as it was rounded. `sum` may be `residual`.
//
// Launch: see rows.cuh.

#include "matrix_row.cuh"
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

// Writes a + b to `sum`, and holds that in place of a.
__device__ __forceinline__ HeldRow<Float> add_rows(const Row& row, HeldRow<Float> a, const HeldRow<Float>& b,
                                                   Float* sum) {
    row.for_each_piece([&](Piece piece) {
        const auto first = a.read(piece), second = b.read(piece);
        Pack<Float, ROW_WIDTH> pack;
        for (int i = 0; i < piece.size(); i++) pack.items[i] = from_float<Float>(first.items[i] + second.items[i]);
        if (piece.slot == EDGE) {
            sum[piece.column] = a.edge = pack.items[0];
        } else {
            *reinterpret_cast<Pack<Float, ROW_WIDTH>*>(sum + piece.column) = pack;
            if (piece.slot != NOT_HELD) memcpy(&a.packs[piece.slot], &pack, sizeof pack);
        }
    });
    a.memory = sum;
    return a;
}

// With __restrict__, the compiler would load so many weights early that it ran out of registers.
ROW_KERNEL(64)
on_chip(Matrix<const Float> x, Matrix<Float> y, const Float* weight, const Float* bias, float* saved, size_t rows,
        int cols, float epsilon
#if HAS_RESIDUAL
        ,
        Matrix<const Float> residual, Matrix<Float> sum
#endif
) {
    MatrixRow row(x, rows, cols);
#if HAS_RESIDUAL
    const auto held = add_rows(row, row.hold(x), row.hold(residual), row.of(sum));
#else
    const auto held = row.hold(x);
#endif
    row.prefetch_for_later(x);
    const Statistics own = statistics_of(row, held, cols);
    if (saved && row.is_leader()) own.save(saved, row.index, rows);

    const float scale = own.scale(epsilon);
    const auto normalize = [=](float x, float weight, float bias) { return (x - own.mean) * scale * weight + bias; };
    row.store(y, normalize, held, PerColumn<Float>{weight, 1}, PerColumn<Float>{bias, 0});
}
