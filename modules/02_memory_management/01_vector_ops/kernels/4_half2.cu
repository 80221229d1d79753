// New: 16-bit floats halve the bytes, and one instruction on a __half2 works on two of them.
//
// Launch: blocks of 256 threads, one for each 2048 elements. The arrays must start at a multiple of 16 bytes.

#include <cuda_fp16.h>

struct EightHalves {
    __half2 pairs[4];
};

// CUDA has no vector type of eight halves, so they travel as a uint4. The memcpy only renames registers.
__device__ EightHalves load(const __half* from) {
    const uint4 bits = *reinterpret_cast<const uint4*>(from);
    EightHalves halves;
    memcpy(&halves, &bits, sizeof bits);
    return halves;
}

__device__ void store(__half* to, const EightHalves& halves) {
    uint4 bits;
    memcpy(&bits, &halves, sizeof bits);
    *reinterpret_cast<uint4*>(to) = bits;
}

extern "C" __global__ void elementwise(const __half* a, const __half* b, __half* c, size_t n) {
    const size_t i = 8 * (size_t(blockIdx.x) * blockDim.x + threadIdx.x);
    if (i + 8 <= n) {
        const EightHalves x = load(a + i), y = load(b + i);
        EightHalves z;
        for (int pair = 0; pair < 4; pair++) z.pairs[pair] = x.pairs[pair] OP y.pairs[pair];
        store(c + i, z);
    } else {
#pragma unroll 1
        for (size_t j = i; j < n; j++) c[j] = a[j] OP b[j];
    }
}
