// y[i] = table[tokens[i]] + positions[first + i % length]. A row that its table lacks counts as zeros, and without
// positions `position_rows` is 0. A row is `packs` packs of WIDTH elements.
//
// Launch: blocks of 32 x 8 threads, a warp for each token.

#include "floats.cuh"
#include "scalar.cuh"

constexpr int LOADS = 4;

extern "C" __global__ void __launch_bounds__(256)
    embedding(const Float* __restrict__ table, size_t table_rows, const int* __restrict__ tokens, unsigned count,
              const Float* __restrict__ positions, size_t position_rows, Scalar<int> first, unsigned length,
              Float* __restrict__ y, unsigned packs) {
    using Packed = Pack<Float, WIDTH>;
    const unsigned i = blockIdx.x * blockDim.y + threadIdx.y;
    if (i >= count) return;
    // A negative number becomes a huge one, so one test serves for both ends.
    const size_t token = (long long)tokens[i], position = (long long)first.get() + i % length;
    const bool has_token = token < table_rows, has_position = position < position_rows;
    const Packed* token_row = reinterpret_cast<const Packed*>(table) + (has_token ? token * packs : 0);
    const Packed* position_row = reinterpret_cast<const Packed*>(positions) + (has_position ? position * packs : 0);
    Packed* row = reinterpret_cast<Packed*>(y) + size_t(i) * packs;

    for (unsigned start = threadIdx.x; start < packs; start += LOADS * 32) {
        // All the loads start before the first is used, so that their waits overlap.
        Packed of_token[LOADS] = {}, of_position[LOADS] = {};
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            const unsigned pack = start + load * 32;
            if (pack < packs && has_token) of_token[load] = token_row[pack];
            if (pack < packs && has_position) of_position[load] = position_row[pack];
        }
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            Packed sum = of_token[load];
            for (int k = 0; k < WIDTH && has_position; k++) {
                sum.items[k] = from_float<Float>(to_float(sum.items[k]) + to_float(of_position[load].items[k]));
            }
            if (start + load * 32 < packs) row[start + load * 32] = sum;
        }
    }
}
