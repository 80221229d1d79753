// The baselines. CUB launches kernels of its own from the host, so nvcc builds this file into a library.

#include <cub/device/device_radix_sort.cuh>

#define SORT_KEYS(name, Key)                                                                          \
    extern "C" cudaError_t name(void* scratch, size_t* bytes, const Key* keys, Key* sorted, size_t n, \
                                cudaStream_t stream) {                                                \
        return cub::DeviceRadixSort::SortKeys(scratch, *bytes, keys, sorted, int(n), 0, 32, stream);  \
    }

SORT_KEYS(cub_u32, unsigned)
SORT_KEYS(cub_i32, int)
SORT_KEYS(cub_f32, float)

// `in` and `out` each hold two addresses on the host: the keys', and the values'. They are null when it is asked for
// its size.
extern "C" cudaError_t cub_pairs(void* scratch, size_t* bytes, unsigned** in, unsigned** out, size_t n,
                                 cudaStream_t stream) {
    unsigned* none[2] = {};
    if (!scratch) in = out = none;
    return cub::DeviceRadixSort::SortPairs(scratch, *bytes, in[0], out[0], in[1], out[1], int(n), 0, 32, stream);
}
