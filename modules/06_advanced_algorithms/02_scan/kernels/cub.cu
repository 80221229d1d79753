// The baselines. CUB launches kernels of its own from the host, so nvcc builds this file into a library.

#include <cub/device/device_scan.cuh>

// CUB picks its index type by the count's. The lesson skips it for a count that the narrow one cannot hold.
extern "C" cudaError_t cub_inclusive(void* scratch, size_t* bytes, const unsigned* x, unsigned* y, size_t n,
                                     cudaStream_t stream) {
    return cub::DeviceScan::InclusiveSum(scratch, *bytes, x, y, unsigned(n), stream);
}

extern "C" cudaError_t cub_exclusive(void* scratch, size_t* bytes, const unsigned* x, unsigned* y, size_t n,
                                     cudaStream_t stream) {
    return cub::DeviceScan::ExclusiveSum(scratch, *bytes, x, y, unsigned(n), stream);
}
