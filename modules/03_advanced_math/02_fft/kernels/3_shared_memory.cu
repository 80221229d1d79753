// New: many stages for each trip through global memory. A pass is a Stockham stage whose butterfly has `radix` points,
// not 2. That butterfly is itself an FFT, which the block does in shared memory. A short signal needs just one pass.
//
// A butterfly's points lie n / radix apart, so a block takes several neighbouring butterflies, its columns, at once.
//
// Launch: a block for every TILE points, for each pass; `done` is the product of the earlier passes' radices.

#include "complex.cuh"

constexpr unsigned TILE = 2048;

extern "C" __global__ void shared_memory(const float2* x, float2* y, size_t points, unsigned n, unsigned done,
                                         unsigned radix, float direction) {
    __shared__ float2 tiles[2][TILE];  // Point r of column c is at r * columns + c.
    float2 *tile = tiles[0], *next = tiles[1];

    const unsigned columns = TILE / radix, stride = n / radix;
    const unsigned column_bits = __ffs(columns) - 1;  // Shifting by this is much cheaper than dividing.
    const auto butterfly_at = [&](unsigned i) { return size_t(blockIdx.x) * columns + (i & (columns - 1)); };

    for (unsigned i = threadIdx.x; i < TILE; i += blockDim.x) {
        const size_t butterfly = butterfly_at(i);
        const unsigned r = i >> column_bits, j = butterfly & (stride - 1), k = j & (done - 1);
        const float2 point = butterfly * radix < points ? x[(butterfly - j) * radix + j + r * stride] : float2{};
        tile[i] = done == 1 ? point : point * twiddle(k * r, done * radix, direction);
    }
    __syncthreads();  // The tile is complete before anyone reads it.

    // The stages of the last rung, on all the columns at once.
    for (unsigned span = columns; span < TILE; span *= 2) {
        for (unsigned i = threadIdx.x; i < TILE / 2; i += blockDim.x) {
            const unsigned low = i & (span - 1);
            const float2 even = tile[i];
            const float2 odd = tile[i + TILE / 2] * twiddle(low >> column_bits, 2 * span >> column_bits, direction);
            next[2 * i - low] = even + odd;
            next[2 * i - low + span] = even - odd;
        }
        __syncthreads();  // Everyone has written `next` and read `tile` before the two change places.
        float2* const written = next;
        next = tile, tile = written;
    }

    for (unsigned i = threadIdx.x; i < TILE; i += blockDim.x) {
        const size_t butterfly = butterfly_at(i);
        const unsigned r = i >> column_bits, k = butterfly & (done - 1);
        if (butterfly * radix < points) y[(butterfly - k) * radix + k + r * done] = tile[i];
    }
}
