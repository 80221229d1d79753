// y[i] = table[tokens[i]] + positions[first + i % length]. A row that its table lacks counts as zeros, and where no
// positions are wanted their table has no rows. A row is `packs` packs long.
//
// Launch: blocks of 32 x 8 threads, a warp for each token.

#include "scalar.cuh"
#include "table.cuh"
#include "walk.cuh"

constexpr int LOADS = 4;
// A pack waits as plain bits, since 16-bit elements would each take a register.
using Packed = Bits<WIDTH * sizeof(Float)>::Type;

__device__ __forceinline__ Packed load(const Rows<const Float>& table, size_t row, unsigned pack, unsigned packs) {
    return table.has(row) && pack < packs ? *reinterpret_cast<const Packed*>(table.at(row, pack)) : Packed{};
}

__device__ __forceinline__ Packed add(Packed first, Packed second) {
    Pack<Float, WIDTH> a, b;
    memcpy(&a, &first, sizeof a);
    memcpy(&b, &second, sizeof b);
    for (int k = 0; k < WIDTH; k++) a.items[k] = from_float<Float>(to_float(a.items[k]) + to_float(b.items[k]));
    memcpy(&first, &a, sizeof a);
    return first;
}

extern "C" __global__ void __launch_bounds__(256)
    embedding(const Rows<const Float> table, const int* tokens, const Rows<const Float> positions, Scalar<int> first,
              unsigned length, const Rows<Float> y, unsigned packs) {
    const unsigned i = blockIdx.x * blockDim.y + threadIdx.y;
    if (!y.has(i)) return;
    const size_t token = (long long)tokens[i], position = (long long)first.get() + i % length;

    for (unsigned start = threadIdx.x; start < packs; start += LOADS * 32) {
        // All the loads start before the first is used, so that their waits overlap.
        Packed of_token[LOADS], of_position[LOADS];
#pragma unroll
        for (int k = 0; k < LOADS; k++) {
            of_token[k] = load(table, token, start + k * 32, packs);
            of_position[k] = load(positions, position, start + k * 32, packs);
        }
#pragma unroll
        for (int k = 0; k < LOADS; k++) {
            const Packed sum = positions.has(position) ? add(of_token[k], of_position[k]) : of_token[k];
            if (start + k * 32 < packs) *reinterpret_cast<Packed*>(y.at(i, start + k * 32)) = sum;
        }
    }
}
