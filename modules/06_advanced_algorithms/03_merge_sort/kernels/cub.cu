// The baseline. CUB launches kernels of its own from the host, so nvcc builds this file into a library.

#include <cub/device/device_merge_sort.cuh>

extern "C" cudaError_t cub_sort(void* scratch, size_t* bytes, const unsigned* keys, unsigned* sorted, size_t n,
                                cudaStream_t stream) {
    return cub::DeviceMergeSort::StableSortKeysCopy(scratch, *bytes, keys, sorted, int(n), cuda::std::less<unsigned>(),
                                                    stream);
}
