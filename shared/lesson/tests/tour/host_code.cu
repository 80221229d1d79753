#include <thrust/execution_policy.h>
#include <thrust/for_each.h>

struct Triple {
    __device__ void operator()(int& x) const { x *= 3; }
};

extern "C" void triple(int* x, size_t n) { thrust::for_each(thrust::cuda::par_nosync, x, x + n, Triple()); }
