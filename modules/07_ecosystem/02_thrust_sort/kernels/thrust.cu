// Thrust behind a C interface. Thrust is host code that launches kernels, so nvcc must build it, not NVRTC.
//
// The runtime API that Thrust uses shares the driver's primary context with cudarc, so cudarc's pointers and streams
// work here as they are.

#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include <string>

// An exception must not reach Rust. Returns null, or a message that lasts until this thread's next call.
template <class Work>
static const char* guarded(cudaStream_t stream, Work work) {
    static thread_local std::string message;
    try {
        // Without a policy, Thrust would take raw pointers for host memory.
        work(thrust::cuda::par.on(stream));
        return nullptr;
    } catch (const std::exception& error) {
        return (message = error.what()).c_str();
    }
}

struct Square {
    __device__ unsigned operator()(unsigned x) const { return x * x; }
};

extern "C" const char* thrust_sort(unsigned* keys, size_t n, cudaStream_t stream) {
    return guarded(stream, [&](auto on) { thrust::sort(on, keys, keys + n); });
}

// Plain sort_by_key may reorder the values of equal keys.
extern "C" const char* thrust_sort_by_key(unsigned* keys, unsigned* values, size_t n, cudaStream_t stream) {
    return guarded(stream, [&](auto on) { thrust::stable_sort_by_key(on, keys, keys + n, values); });
}

// The sum has the type of its starting value: a plain 0 would make it an int. It is returned, so the host waits for it.
extern "C" const char* thrust_sum(const unsigned* x, unsigned long long* sum_on_host, size_t n, cudaStream_t stream) {
    return guarded(stream, [&](auto on) { *sum_on_host = thrust::reduce(on, x, x + n, 0ull); });
}

extern "C" const char* thrust_square(const unsigned* x, unsigned* y, size_t n, cudaStream_t stream) {
    return guarded(stream, [&](auto on) { thrust::transform(on, x, x + n, y, Square{}); });
}

extern "C" const char* thrust_scan(const unsigned* x, unsigned* y, size_t n, cudaStream_t stream) {
    return guarded(stream, [&](auto on) { thrust::inclusive_scan(on, x, x + n, y); });
}
