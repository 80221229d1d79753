// What both backward rungs of LayerNorm and RMSNorm do.
//
// With n = (x - mean) * scale, the normalized row, and g = dy * weight:
//
//     dx = scale * (g - mean(g) - n * mean(g * n))     along each row; RMSNorm has no mean(g)
//     dweight = sum(dy * n),  dbias = sum(dy)          down each column
//
// Both leave `parts` rows of partial sums for dweight, and then as many for dbias, which column_sum.cu adds up.
#pragma once

#include "block_tree.cuh"
#include "matrix_row.cuh"
#include "statistics.cuh"

// What is added to dx. With HAS_ADDEND it is the gradient of a residual stream, which may be dx itself, and is held
// like x and dy. Without, it says whether to add to dx, which is then read as it is written, and takes no registers.
#if HAS_ADDEND
using Addend = Matrix<const Float>;
#else
using Addend = bool;
#endif

// Writes a row of dx. `visit(n, dy, ...)` sees each element on the way, with those of `extra`.
template <class Visit, class... Extra>
__device__ __forceinline__ void row_gradient(MatrixRow& row, Matrix<const Float> x, Matrix<const Float> dy,
                                             const Float* weight, const float* saved, Matrix<Float> dx, size_t rows,
                                             int cols, float epsilon, Addend addend, Visit visit, Extra&... extra) {
    const auto inputs = row.hold(x), gradients = row.hold(dy);
#if HAS_ADDEND
    const auto earlier = row.hold(addend);
#else
    const PerColumn<Float> earlier{addend ? row.of(dx) : nullptr, 0};
#endif
    const Statistics own = row.exists() ? Statistics::load(saved, row.index, rows) : Statistics{};
    const float scale = own.scale(epsilon);
    const auto normalized = [=](float x) { return (x - own.mean) * scale; };
    const PerColumn<Float> weights{weight, 1};

    const auto terms = [=](float x, float dy, float weight) {
        return float2{dy * weight, dy * weight * normalized(x)};
    };
    const float2 sums = row.sums(terms, inputs, gradients, weights);
    const float mean_g = CENTERED ? sums.x / cols : 0, mean_gn = sums.y / cols;

    const auto gradient = [=](float x, float dy, float weight, float earlier, typename Extra::Element... more) {
        visit(normalized(x), dy, more...);
        return earlier + scale * (dy * weight - mean_g - normalized(x) * mean_gn);
    };
    row.store(dx, gradient, inputs, gradients, weights, earlier, extra...);
}

// The block of the kernels that go down columns.
constexpr int COLUMN_THREADS = 256;
