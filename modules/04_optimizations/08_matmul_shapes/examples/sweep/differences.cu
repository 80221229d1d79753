// Counts the elements of two products that differ by more than their roundings can explain.

#include "floats.cuh"

extern "C" __global__ void differences(const Float* ours, const Float* theirs, size_t n, float allowed,
                                       unsigned* count) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n && !(fabsf(float(ours[i]) - float(theirs[i])) <= allowed)) atomicAdd(count, 1);
}
