#include "uses.cuh"

__constant__ int offset;
__device__ int triple(int x) { return 3 * x; }

static __global__ void own_tally(int* x) { *x += 1000 * ++calls<int>(); }
void tally_elsewhere(int* x) { tally<int><<<1, 1>>>(x), own_tally<<<1, 1>>>(x); }
