// Adds a number to each of a few integers of BYTES bytes. Unsigned addition wraps, and serves signed integers too.
//
// Launch: a thread for each integer.

#include "scalar.cuh"

#if BYTES == 8
using Integer = unsigned long long;
#else
using Integer = unsigned;
#endif

extern "C" __global__ void increment(Integer* counters, size_t n, Scalar<Integer> amount) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) counters[i] += amount.get();
}
