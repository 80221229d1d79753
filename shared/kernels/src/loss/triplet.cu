// The triplet margin loss: an anchor should be nearer to its positive than to its negative, by `margin`.
//
//   loss = max(|a - p + eps| - |a - n + eps| + margin, 0)
//
// The gradients need the distances, and the distances need whole rows. So all three rows stay in registers, and each is
// read once. With SWAP, the negative's distance is to whichever of the other two is nearer.
//
// Launch: as rows.cuh says.

#include "matrix_row.cuh"
#include "upstream.cuh"

// triplet.rs fills it in.
struct Triplets {
    Matrix<const Float> anchor, positive, negative;
    Matrix<Float> danchor, dpositive, dnegative;  // Null if only the loss is wanted.
    Upstream dloss;
    float* losses;  // One for each row.
    size_t rows;
    int cols;
    float margin, eps;
    float factor;  // What the reduction multiplies each loss by.
    bool dloss_per_row;
};

// A number for each side of the triangle.
struct Sides {
    float ap, an, pn;
};

// The slope of a length is its side divided by that length. PyTorch takes it to be 0 where the length is.
__device__ __forceinline__ float per_length(float scale, float length) { return length == 0 ? 0 : scale / length; }

template <bool SWAP>
__device__ __forceinline__ void run_row(const Triplets& triplets) {
    MatrixRow row(triplets.anchor, triplets.rows, triplets.cols);
    const auto anchor = row.hold(triplets.anchor), positive = row.hold(triplets.positive);
    const auto negative = row.hold(triplets.negative);
    const float dloss = triplets.danchor && row.exists() ? triplets.dloss[triplets.dloss_per_row ? row.index : 0] : 0;
    const auto side = [eps = triplets.eps](float from, float to) { return from - to + eps; };

    Sides squares{};
    row.for_each(
        [&](float a, float p, float n) {
            squares.ap += side(a, p) * side(a, p);
            squares.an += side(a, n) * side(a, n);
            if (SWAP) squares.pn += side(p, n) * side(p, n);
        },
        anchor, positive, negative);
    squares = row.reduce(squares, [](Sides x, Sides y) { return Sides{x.ap + y.ap, x.an + y.an, x.pn + y.pn}; });
    const Sides length{sqrtf(squares.ap), sqrtf(squares.an), sqrtf(squares.pn)};

    // The share of the gradient that goes through the swapped side. The comparisons let a NaN through.
    const float swapped = !SWAP || length.an < length.pn ? 0 : length.an == length.pn ? 0.5f : 1;
    const float hinge = triplets.margin + length.ap - (swapped == 0 ? length.an : length.pn);
    if (row.is_leader()) triplets.losses[row.index] = hinge < 0 ? 0 : hinge;
    if (!triplets.danchor) return;

    const float scale = hinge >= 0 ? dloss * triplets.factor : 0;
    const float pull = per_length(scale, length.ap), push = per_length(scale * (1 - swapped), length.an);
    const auto swapped_push = [=, by = per_length(scale * swapped, length.pn)](float p, float n) {
        return SWAP ? by * side(p, n) : 0;
    };
    row.store(
        triplets.danchor, [=](float a, float p, float n) { return pull * side(a, p) - push * side(a, n); }, anchor,
        positive, negative);
    row.store(
        triplets.dpositive, [=](float a, float p, float n) { return -pull * side(a, p) - swapped_push(p, n); }, anchor,
        positive, negative);
    row.store(
        triplets.dnegative, [=](float a, float p, float n) { return push * side(a, n) + swapped_push(p, n); }, anchor,
        positive, negative);
}

ROW_KERNEL(64) triplet(Triplets triplets) { run_row<false>(triplets); }

ROW_KERNEL(64) triplet_with_swap(Triplets triplets) { run_row<true>(triplets); }
