// `+=` is a read and then a write. Threads that read the same old sum overwrite one another's additions.
#include "common.cuh"

extern "C" __global__ void buggy(const unsigned* x, unsigned* sum, unsigned n) {
    unsigned i = global_index();
    if (i < n) *sum += x[i];
}

extern "C" __global__ void fixed(const unsigned* x, unsigned* sum, unsigned n) {
    unsigned i = global_index();
    if (i < n) atomicAdd(sum, x[i]);
}
