// Runs Philox on given counters and keys, to be compared with its authors' test vectors.
//
// Launch: one block, with a thread for each vector.

#include "philox.cuh"

extern "C" __global__ void known_answers(const uint4* counters, const uint2* keys, uint4* answers) {
    answers[threadIdx.x] = philox(counters[threadIdx.x], keys[threadIdx.x]);
}
