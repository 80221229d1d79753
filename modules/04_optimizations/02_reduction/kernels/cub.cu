// The baselines. CUB launches kernels of its own from the host, so nvcc builds this file into a library.

#include <cmath>
#include <cub/device/device_reduce.cuh>

// CUB's own Max has no defined answer if there is a NaN.
struct Maximum {
    __device__ float operator()(float x, float y) const { return fmaxf(x, y); }
};

// CUB picks its index type by the count's, so it gets the narrow one where that will do.
template <class Call>
cudaError_t with_count(size_t n, Call call) {
    return n <= INT_MAX ? call(int(n)) : call(n);
}

extern "C" cudaError_t cub_sum(void* scratch, size_t* bytes, const float* x, float* result, size_t n,
                               cudaStream_t stream) {
    return with_count(n, [&](auto count) { return cub::DeviceReduce::Sum(scratch, *bytes, x, result, count, stream); });
}

extern "C" cudaError_t cub_max(void* scratch, size_t* bytes, const float* x, float* result, size_t n,
                               cudaStream_t stream) {
    return with_count(n, [&](auto count) {
        return cub::DeviceReduce::Reduce(scratch, *bytes, x, result, count, Maximum(), NAN, stream);
    });
}
