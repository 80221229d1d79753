// Lay the weights end to end, throw a dart at the line, and look up whose stretch it hit. The running sums are quick to
// make, but each draw takes log2(n) loads, every one waiting for the last.

#include "philox.cuh"
#include "units.cuh"

// Launch: a block for each tile.
extern "C" __global__ void sum_tiles(const float* weights, const double* parts, int items, Units* sums, Units* totals) {
    const Scale in_units(parts, items);
    sum_tile([&](int i) { return in_units(weights[i]); }, items, sums, totals);
}

// Launch: a thread for each draw.
extern "C" __global__ void prefix_search(const Units* sums, Units seed, int items, int* picks, int draws) {
    const int draw = blockIdx.x * blockDim.x + threadIdx.x;
    if (draw >= draws) return;
    const uint4 bits = philox(draw, seed);
    picks[draw] = first_above(sums, items, __umul64hi(Units(bits.x) << 32 | bits.y, sums[items - 1]));
}
