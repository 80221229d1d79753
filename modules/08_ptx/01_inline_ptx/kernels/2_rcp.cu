// New: "f" is a float register, and an instruction's modifiers choose between accuracy and speed.
//
// Takes the reciprocal of each float.

extern "C" __global__ void with_intrinsic(const float* x, float* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = __frcp_rn(x[i]);
}

// .rn rounds to the nearest float. That takes the hardware's estimate and several more instructions to correct it.
extern "C" __global__ void with_ptx(const float* x, float* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) asm("rcp.rn.f32 %0, %1;" : "=f"(y[i]) : "f"(x[i]));
}

// .approx keeps the estimate, which may be off by one in the last place.
extern "C" __global__ void with_approx(const float* x, float* y, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) asm("rcp.approx.f32 %0, %1;" : "=f"(y[i]) : "f"(x[i]));
}
