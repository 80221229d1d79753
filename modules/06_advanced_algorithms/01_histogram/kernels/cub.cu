// The baseline. CUB launches kernels of its own from the host, so nvcc builds this file into a library.

#include <cub/device/device_histogram.cuh>

extern "C" cudaError_t cub_histogram(void* scratch, size_t* bytes, const unsigned char* x, unsigned* counts, size_t n,
                                     cudaStream_t stream) {
    // 257 boundaries from 0 to 256 make 256 bins. CUB narrows the count to an int by itself where it can.
    return cub::DeviceHistogram::HistogramEven(scratch, *bytes, x, counts, 257, 0, 256, (long long)n, stream);
}
