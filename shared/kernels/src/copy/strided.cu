// Copies between any two layouts of one shape, or fills one, in items of 1, 2, 4, 8 or 16 bytes. The size is an
// argument, so that one compilation serves every type.
//
// Launch: as items.cuh says.

#include "items.cuh"

template <int BYTES>
__device__ __forceinline__ void copy_items(const Items& items, const char* from, char* to) {
    using Item = typename Bits<BYTES>::Type;
    items.move<Item>(from, to, [](Item same) { return same; });
}

extern "C" __global__ void __launch_bounds__(THREADS) strided(const char* from, char* to, const Walk walk, int bytes) {
    const Items items(walk);
    if (bytes == 16) copy_items<16>(items, from, to);
    if (bytes == 8) copy_items<8>(items, from, to);
    if (bytes == 4) copy_items<4>(items, from, to);
    if (bytes == 2) copy_items<2>(items, from, to);
    if (bytes == 1) copy_items<1>(items, from, to);
}

// `pattern` is the element's bytes, repeated.
extern "C" __global__ void __launch_bounds__(THREADS)
    fill(unsigned long long pattern, char* to, const Walk walk, int bytes) {
    const Items items(walk);
#pragma unroll
    for (int k = 0; k < EACH; k++) {
        if (bytes == 16) items.store(to, k, Bits<16>::Type{pattern, pattern});
        if (bytes == 8) items.store(to, k, Bits<8>::Type(pattern));
        if (bytes == 4) items.store(to, k, Bits<4>::Type(pattern));
        if (bytes == 2) items.store(to, k, Bits<2>::Type(pattern));
        if (bytes == 1) items.store(to, k, Bits<1>::Type(pattern));
    }
}
