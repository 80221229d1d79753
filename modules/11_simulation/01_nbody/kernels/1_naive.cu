// A thread adds up every body's pull on its own. All of a warp's threads read the same body at once, from global
// memory.
//
// Launch: a thread for each body.

#include "gravity.cuh"

extern "C" __global__ void naive(const float4* bodies, Field* fields, int count, float softening) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    Field field{};
    for (int other = 0; other < count; other++) add_pull(field, bodies[i], bodies[other], softening);
    fields[i] = field;
}
