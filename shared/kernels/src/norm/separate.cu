// dx needs sums along the rows, and dweight and dbias need sums down the columns. Here each gets a kernel of its own,
// so x and dy are read twice.
//
// Launch: `separate` as rows.cuh says; `sum_columns` with a block for each WARP_SIZE columns (x) and each part (y).

#include "row_gradient.cuh"

ROW_KERNEL(64)
separate(Matrix<const Float> x, Matrix<const Float> dy, const Float* __restrict__ weight, const float* saved,
         Matrix<Float> dx, size_t rows, int cols, float epsilon, Addend addend) {
    MatrixRow row(x, rows, cols);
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

    const auto gradient = [=](float x, float dy, float weight, float earlier) {
        return earlier + scale * (dy * weight - mean_g - normalized(x) * mean_gn);
    };
    row.store(dx, gradient, inputs, gradients, weights, earlier);
}

constexpr int COLUMN_THREADS = 256;

extern "C" __global__ void __launch_bounds__(COLUMN_THREADS)
    sum_columns(Matrix<const Float> x, Matrix<const Float> dy, const float* saved, float* partial, size_t rows,
                int cols, float epsilon) {
    constexpr int DEPTH = COLUMN_THREADS / WARP_SIZE;
    const int column = blockIdx.x * WARP_SIZE + threadIdx.x % WARP_SIZE;
    const size_t part = blockIdx.y, parts = gridDim.y;
    Sums own{};
#pragma unroll 4
    for (size_t row = part * DEPTH + threadIdx.x / WARP_SIZE; row < (column < cols ? rows : 0); row += parts * DEPTH) {
        const Statistics of_row = Statistics::load(saved, row, rows);
        const float gradient = to_float(start_of_row(dy, row, cols)[column]);
        const float input = to_float(start_of_row(x, row, cols)[column]);
        own.dweight += gradient * ((input - of_row.mean) * of_row.scale(epsilon));
        own.dbias += gradient;
    }
    const Sums total = add_over_block<COLUMN_THREADS, WARP_SIZE>(own);
    if (threadIdx.x < WARP_SIZE && column < cols) {
        partial[part * cols + column] = total.dweight;
        partial[(parts + part) * cols + column] = total.dbias;
    }
}
