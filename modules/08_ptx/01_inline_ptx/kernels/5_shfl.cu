// New: several instructions, with registers of their own. The braces keep those names apart when the statement is
// inlined twice. "+" marks an operand that is both read and written.
//
// Gives each word the sum of itself and those before it in its warp.

extern "C" __global__ void with_intrinsic(const unsigned* x, unsigned* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    // A lane past the end must not return: the mask names all 32.
    unsigned sum = i < n ? x[i] : 0;
    for (int distance = 1; distance < 32; distance *= 2) {
        const unsigned earlier = __shfl_up_sync(0xffffffff, sum, distance);
        if (threadIdx.x % 32 >= distance) sum += earlier;
    }
    if (i < n) y[i] = sum;
}

// The instruction has a second result that the intrinsic drops: whether the source lane exists. It can guard the
// addition.
extern "C" __global__ void with_ptx(const unsigned* x, unsigned* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    unsigned sum = i < n ? x[i] : 0;
    for (int distance = 1; distance < 32; distance *= 2) {
        asm volatile(
            "{ .reg .u32 earlier;"
            "  .reg .pred exists;"
            "  shfl.sync.up.b32 earlier|exists, %0, %1, 0, 0xffffffff;"
            "  @exists add.u32 %0, %0, earlier; }"
            : "+r"(sum)
            : "r"(distance));
    }
    if (i < n) y[i] = sum;
}
