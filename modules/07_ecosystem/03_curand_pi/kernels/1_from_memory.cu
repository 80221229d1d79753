// Counts the points that lie in the unit circle. Something else has made them: the CPU, or cuRAND.
//
// Launch: any number of blocks of 256 threads, after clearing `hits`.

#include "darts.cuh"

extern "C" __global__ void from_memory(const float2* points, size_t n, unsigned long long* hits) {
    unsigned long long count = 0;
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += size_t(gridDim.x) * blockDim.x) {
        const float2 point = points[i];
        count += is_inside(point.x, point.y);
    }
    add_to_total(hits, count);
}
