// The shape of an asm statement:  asm("instruction %0, %1;" : outputs : inputs);
// %0, %1 and so on number the operands. "r" is a 32-bit register, and "=" marks one that is written.
//
// Counts the set bits of each word. Launch, here and in every file of this lesson: blocks of 256 threads, one thread
// for each element.

extern "C" __global__ void with_intrinsic(const unsigned* x, unsigned* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = __popc(x[i]);
}

extern "C" __global__ void with_ptx(const unsigned* x, unsigned* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) asm("popc.b32 %0, %1;" : "=r"(y[i]) : "r"(x[i]));
}
