// The baseline. CUB launches kernels of its own from the host, so nvcc builds this file into a library.

#include <cub/device/device_radix_sort.cuh>

extern "C" cudaError_t cub_sort(void* scratch, size_t* bytes, const unsigned* keys, unsigned* sorted, size_t n,
                                cudaStream_t stream) {
    return cub::DeviceRadixSort::SortKeys(scratch, *bytes, keys, sorted, int(n), 0, 32, stream);
}
