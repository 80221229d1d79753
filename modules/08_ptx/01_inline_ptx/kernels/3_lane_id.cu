// New: special registers. Their own % is written %%, to tell it from an operand's.
//
// Adds to each word the number of its thread within the warp.

// C++ has no intrinsic for it. This is right only because the block is one-dimensional.
extern "C" __global__ void with_intrinsic(const unsigned* x, unsigned* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] + threadIdx.x % warpSize;
}

// The register is right for a block of any shape.
extern "C" __global__ void with_ptx(const unsigned* x, unsigned* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    if (i < n) y[i] = x[i] + lane;
}
