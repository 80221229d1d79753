// The baselines. CUB launches kernels of its own from the host, so nvcc builds this file into a library.

#include <cub/device/device_merge_sort.cuh>

// The same orders as the rungs'.
struct Before {
    __device__ bool operator()(unsigned a, unsigned b) const { return a < b; }
    __device__ bool operator()(float a, float b) const { return a < b || (b != b && a == a); }
    __device__ bool operator()(uint2 a, uint2 b) const { return a.x < b.x; }
};

#define SORT(name, Item)                                                                                           \
    extern "C" cudaError_t name(void* scratch, size_t* bytes, const Item* items, Item* sorted, size_t n,           \
                                cudaStream_t stream) {                                                             \
        return cub::DeviceMergeSort::StableSortKeysCopy(scratch, *bytes, items, sorted, int(n), Before{}, stream); \
    }

SORT(cub_unsigned, unsigned)
SORT(cub_floats, float)
SORT(cub_pairs, uint2)
