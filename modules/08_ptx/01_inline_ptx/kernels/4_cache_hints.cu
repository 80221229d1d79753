// New: memory. "l" is a 64-bit register, here an address. The compiler cannot see inside the string, so `volatile`
// stops it from deleting the statement, and "memory" from moving other accesses across it.
//
// Copies each word, with hints that change which caches keep it, never its value:
//   .ca  keep it in L1 and L2, the default     .cg  keep it in L2 only
//   .cs  streaming: the first to be evicted    .nc  no one writes it during this kernel

extern "C" __global__ void with_intrinsic(const unsigned* x, unsigned* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) __stcs(y + i, __ldcg(x + i));
}

extern "C" __global__ void with_ptx(const unsigned* x, unsigned* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned word;
    asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(word) : "l"(x + i) : "memory");
    asm volatile("st.global.cs.u32 [%0], %1;" : : "l"(y + i), "r"(word) : "memory");
}
