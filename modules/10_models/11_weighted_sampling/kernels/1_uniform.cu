// Every item as likely as any other. `bits % n` would favour the low ones: with 32 bits and n = 3 * 2^30, a third of
// the items would come twice as often as the rest. The top half of a 64-bit product is out by n / 2^64 at most, and
// needs no division.
//
// Launch: a thread for each two draws, since Philox gives 128 bits.

#include "philox.cuh"

extern "C" __global__ void uniform(unsigned long long seed, int items, int* picks, int draws) {
    const int draw = 2 * (blockIdx.x * blockDim.x + threadIdx.x);
    const uint4 bits = philox(draw, seed);
    if (draw < draws) picks[draw] = __umul64hi((unsigned long long)bits.x << 32 | bits.y, items);
    if (draw + 1 < draws) picks[draw + 1] = __umul64hi((unsigned long long)bits.z << 32 | bits.w, items);
}
