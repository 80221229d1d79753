// New: the points are made where they are used, and never touch memory. Each call of Philox gives two.
//
// Launch: any number of blocks of 256 threads, after clearing `hits`.

#include "darts.cuh"
#include "philox.cuh"

extern "C" __global__ void in_kernel(unsigned long long seed, size_t n, unsigned long long* hits) {
    unsigned long long count = 0;
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; 2 * i < n; i += size_t(gridDim.x) * blockDim.x) {
        const uint4 bits = philox(i, seed);
        count += is_inside(to_unit(bits.x), to_unit(bits.y));
        if (2 * i + 1 < n) count += is_inside(to_unit(bits.z), to_unit(bits.w));
    }
    add_to_total(hits, count);
}
