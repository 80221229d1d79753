// A thread reads two values at once. An 8-byte load needs an address that is a multiple of 8, and a cast does not make
// it so: pairs must start at even indices.
#include "common.cuh"

extern "C" __global__ void buggy(const unsigned* x, unsigned* sum, unsigned n) {
    unsigned i = 2 * global_index() + 1;  // The pairs are (1, 2), (3, 4), ...
    if (i == 1) atomicAdd(sum, x[0]);
    if (i + 1 < n) {
        uint2 pair = *reinterpret_cast<const uint2*>(x + i);
        atomicAdd(sum, pair.x + pair.y);
    } else if (i < n) {
        atomicAdd(sum, x[i]);
    }
}

extern "C" __global__ void fixed(const unsigned* x, unsigned* sum, unsigned n) {
    unsigned i = 2 * global_index();  // The pairs are (0, 1), (2, 3), ...
    if (i + 1 < n) {
        uint2 pair = *reinterpret_cast<const uint2*>(x + i);
        atomicAdd(sum, pair.x + pair.y);
    } else if (i < n) {
        atomicAdd(sum, x[i]);
    }
}
