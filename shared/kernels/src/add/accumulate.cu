// total += scale · x, or total = base + scale · x. If WIDE is set the total is kept in float, whatever the
// type of x: a 16-bit total stops growing once it is some hundreds or thousands of times what is added to it.
//
// Launch: blocks of THREADS threads. The first `tiles` take a pack for each thread, and need the arrays to start at a
// multiple of 16 bytes. The others take what is left, a thread for each element.

#include "floats.cuh"
#include "pitch.cuh"
#include "scalar.cuh"

#if WIDE
using Total = float;
#else
using Total = Float;
#endif

constexpr int PACK = Pack<Total>::SIZE;

template <int N>
__device__ __forceinline__ void add_pack(Total* total, const Total* base, const Float* x, float scale) {
    float sums[N], terms[N];
    load_pack(sums, base);
    load_pack(terms, x);
    for (int k = 0; k < N; k++) sums[k] += scale * terms[k];
    store_pack(total, sums);
}

__device__ __forceinline__ void add_block(Elements<Total> total, Elements<const Total> base, Elements<const Float> x,
                                          float scale, unsigned tiles, size_t n) {
    if (blockIdx.x < tiles) {
        const size_t i = (size_t(blockIdx.x) * THREADS + threadIdx.x) * PACK;
        add_pack<PACK>(total + i, base + i, x + i, scale);
    } else {
        const size_t i = (size_t(tiles) * PACK + (blockIdx.x - tiles)) * THREADS + threadIdx.x;
        if (i < n) add_pack<1>(total + i, base + i, x + i, scale);
    }
}

#if !PITCHED
extern "C" __global__ void accumulate(Total* total, const Float* x, float scale, unsigned tiles, size_t n) {
    add_block(total, total, x, scale, tiles, n);
}
#endif

// `base` may be `total`.
extern "C" __global__ void add(Elements<Total> total, Elements<const Total> base, Elements<const Float> x,
                               Scalar<float> scale, unsigned tiles, size_t n) {
    add_block(total, base, x, scale.get(), tiles, n);
}
