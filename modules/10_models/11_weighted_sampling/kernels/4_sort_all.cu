// Gives every item its time of arrival. The library then sorts them all, and the first ones are the draws.
//
// Launch: a thread for each item.

#include "race.cuh"

extern "C" __global__ void sort_all(const float* weights, const unsigned long long* seed, int items, unsigned* keys,
                                    int* names) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= items) return;
    keys[i] = arrival(weights[i], i, *seed);
    names[i] = keys[i] == NEVER ? -1 : i;
}
