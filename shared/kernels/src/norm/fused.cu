// A team takes many rows in turn, and each of its threads meets the same columns in all of them. So the thread can keep
// those columns' sums, and x and dy are read once.
//
// Launch: as rows.cuh says, but with only as many teams as run at once. Each block, or cluster, leaves a part.

#include "row_gradient.cuh"

static_assert(FIT < Fit::RAGGED, "a thread's columns must be the same in every row, and all held");

// A source for Row that can be written to: a float for each of this thread's columns.
struct OwnColumns {
    using Element = float&;
    mutable Pack<float, ROW_WIDTH> packs[ROW_PACKS] = {};

    __device__ __forceinline__ Pack<float, ROW_WIDTH>& read(Piece piece) const { return packs[piece.slot]; }
};

// Writes the block's sums to its row of `partial`. `first` is the first row that this thread's team took.
__device__ __forceinline__ void leave_part(float* partial, const Row& first, const OwnColumns& sums, size_t rows,
                                           int cols) {
    const auto same = [](float sum) { return sum; };
    float* part = partial + size_t(blockIdx.x / ROW_BLOCKS) * cols;
    if constexpr (BLOCK_ROWS == 1) {
        first.store_at(part, same, sums);
    } else {
        __shared__ __align__(32) float of_team[BLOCK_ROWS][Row::SIZE * ROW_PACKS * ROW_WIDTH];
        __syncthreads();  // The last part has been added up.
        first.store_at(of_team[Row::in_block()], same, sums);
        __syncthreads();  // Every team's sums are there.
        const int teams = min(size_t(BLOCK_ROWS), rows - size_t(blockIdx.x) * BLOCK_ROWS);
        for (int column = threadIdx.x; column < cols; column += BLOCK_THREADS) {
            float total = 0;
            for (int team = 0; team < teams; team++) total += of_team[team][column];
            part[column] = total;
        }
    }
}

ROW_KERNEL(128)
fused(Matrix<const Float> x, Matrix<const Float> dy, const Float* __restrict__ weight, const float* saved,
      Matrix<Float> dx, size_t rows, int cols, float epsilon, Addend addend, float* partial, size_t parts) {
    MatrixRow row(x, rows, cols);
    const Row first = row;
    OwnColumns dweight, dbias;

    HeldRow<Float> inputs, gradients;
    Statistics own{};
    MatrixRow loaded = row;
    const auto load_next_row = [&] {
        inputs = loaded.hold(x), gradients = loaded.hold(dy);
        if (loaded.exists()) own = Statistics::load(saved, loaded.index, rows);
        loaded.advance();
        // A row of 16 bits is too few bytes in flight.
        if (sizeof(Float) == 2) loaded.prefetch(x), loaded.prefetch(dy);
    };
    load_next_row();
    do {
#if HAS_ADDEND
        const auto earlier = row.hold(addend);
#else
        const PerColumn<Float> earlier{nullptr, 0};
#endif
        const float mean = own.mean, scale = own.scale(epsilon);
        OwnColumns normalized, weighted;
        float2 sums{0, 0};
        const auto take = [&](float x, float dy, float weight, float& n, float& g, float& dweight, float& dbias) {
            n = (x - mean) * scale, g = dy * weight;
            sums.x += g, sums.y += g * n;
            dweight += dy * n, dbias += dy;
        };
        row.for_each(take, inputs, gradients, PerColumn<Float>{weight, 1}, normalized, weighted, dweight, dbias);

        // With so few teams, only the next row's loads can keep memory busy while this one is finished.
        load_next_row();
        sums = row.reduce(sums, [](float2 a, float2 b) { return float2{a.x + b.x, a.y + b.y}; });
        const float mean_g = CENTERED ? sums.x / cols : 0, mean_gn = sums.y / cols;
        const auto gradient = [=](float n, float g, float earlier) {
            return earlier + scale * (g - mean_g - n * mean_gn);
        };
        row.store(dx, gradient, normalized, weighted, earlier);
    } while (row.advance());

    leave_part(partial, first, dweight, rows, cols);
    leave_part(partial + parts * cols, first, dbias, rows, cols);
}
