// What both backward rungs of LayerNorm and RMSNorm do.
//
// With n = (x - mean) * scale, the normalized row, and g = dy * weight:
//
//     dx = scale * (g - mean(g) - n * mean(g * n))     along each row; RMSNorm has no mean(g)
//     dweight = sum(dy * n),  dbias = sum(dy)          down each column
#pragma once

#include "block_tree.cuh"
#include "rows.cuh"
#include "statistics.cuh"

// Writes a row of dx, or adds to it. `visit(n, dy, ...)` sees each element on the way, with those of `extra`.
template <class Visit, class... Extra>
__device__ __forceinline__ void row_gradient(Row& row, const Float* x, const Float* dy, const Float* weight,
                                             const float* saved, Float* dx, size_t rows, int cols, float epsilon,
                                             bool accumulate, Visit visit, Extra&... extra) {
    const auto inputs = row.hold(x), gradients = row.hold(dy);
    const Statistics own = row.exists() ? Statistics::load(saved, row.index, rows) : Statistics{};
    const float scale = own.scale(epsilon);
    const auto normalized = [=](float x) { return (x - own.mean) * scale; };
    const PerColumn<Float> weights{weight, 1}, earlier{accumulate ? dx + row.index * cols : nullptr, 0};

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

// Both rungs leave `parts` rows of partial sums for dweight, and then as many for dbias. Adding them here, and not with
// atomics, gives the same bits in every run. A block takes only a sector's worth of columns, so that there are many.
extern "C" __global__ void __launch_bounds__(COLUMN_THREADS)
    add_parts(const float* partial, size_t parts, Float* dweight, Float* dbias, int cols, bool accumulate) {
    constexpr int COLUMNS = 8;
    const int column = blockIdx.x * COLUMNS + threadIdx.x % COLUMNS;
    Sums own{};
#pragma unroll 8
    for (size_t part = threadIdx.x / COLUMNS; part < (column < cols ? parts : 0); part += COLUMN_THREADS / COLUMNS) {
        own = own + Sums{partial[part * cols + column], partial[(parts + part) * cols + column]};
    }
    const Sums total = add_over_block<COLUMN_THREADS, COLUMNS>(own);
    if (threadIdx.x < COLUMNS && column < cols) {
        put_gradient(dweight, column, total.dweight, accumulate);
        put_gradient(dbias, column, total.dbias, accumulate);
    }
}
