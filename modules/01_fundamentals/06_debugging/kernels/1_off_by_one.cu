// The last block has more threads than values, and the guard lets one too many through. A GPU rarely minds: memory is
// handed out in large pieces, so the thread reads whatever lies next door. If that is zero, the sum is even right.
#include "common.cuh"

extern "C" __global__ void buggy(const unsigned* x, unsigned* sum, unsigned n) {
    unsigned i = global_index();
    if (i <= n) atomicAdd(sum, x[i]);
}

extern "C" __global__ void fixed(const unsigned* x, unsigned* sum, unsigned n) {
    unsigned i = global_index();
    if (i < n) atomicAdd(sum, x[i]);
}
