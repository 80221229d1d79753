// A team takes many rows in turn, and each of its threads meets the same columns in all of them. So the thread can keep
// those columns' sums in registers, and x and dy are read once.
//
// Launch: as rows.cuh says, but with only as many teams as run at once. Each leaves a part.

#include "row_gradient.cuh"

static_assert(FIT < Fit::RAGGED, "a thread's columns must be the same in every row, and all held");

// A source for Row that can be added to: a sum for each of this thread's columns.
struct ColumnSums {
    using Element = float&;
    mutable Pack<float, ROW_WIDTH> packs[ROW_PACKS];

    __device__ __forceinline__ Pack<float, ROW_WIDTH>& read(Piece piece) const { return packs[piece.slot]; }
};

ROW_KERNEL(128)
fused(Matrix<const Float> x, Matrix<const Float> dy, const Float* __restrict__ weight, const float* saved,
      Matrix<Float> dx, size_t rows, int cols, float epsilon, Addend addend, float* partial, size_t parts) {
    MatrixRow row(x, rows, cols);
    const Row first = row;
    ColumnSums dweight{}, dbias{};
    const auto add = [](float normalized, float dy, float& dweight, float& dbias) {
        dweight += dy * normalized;
        dbias += dy;
    };
    do {
        row_gradient(row, x, dy, weight, saved, dx, rows, cols, epsilon, addend, add, dweight, dbias);
    } while (row.advance());

    // The number of a team's first row is that of its part.
    first.store(partial, [](float sum) { return sum; }, dweight);
    first.store(partial + parts * cols, [](float sum) { return sum; }, dbias);
}
