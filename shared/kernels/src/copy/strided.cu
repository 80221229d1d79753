// Copies between any two layouts of one shape.
//
// Launch: a thread for each element.

#ifdef BYTES
struct alignas(BYTES) From {
    char bytes[BYTES];
};
using To = From;
__device__ To convert(From value) { return value; }
#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>
using Float0 = float;
using Float1 = __half;
using Float2 = __nv_bfloat16;
#define PASTE(a, b) a##b
#define FLOAT_OF(code) PASTE(Float, code)
using From = FLOAT_OF(FROM);
using To = FLOAT_OF(TO);
__device__ To convert(From value) { return To(float(value)); }
#endif

constexpr int MAX_RANK = 6;
struct Walk {
    size_t count, extents[MAX_RANK], from[MAX_RANK], to[MAX_RANK];
};

extern "C" __global__ void strided(const From* from, To* to, Walk walk) {
    size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (index >= walk.count) return;
#pragma unroll
    for (int axis = MAX_RANK - 1; axis >= 0; axis--) {
        if (walk.extents[axis] == 1) continue;
        const size_t place = index % walk.extents[axis];
        index /= walk.extents[axis];
        from += place * walk.from[axis], to += place * walk.to[axis];
    }
    *to = convert(*from);
}
