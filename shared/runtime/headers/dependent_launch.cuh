// Programmatic dependent launch: Hopper may start the next kernel while this one still runs, if the host allows it.
// On older cards these calls do nothing, and kernels follow each other as usual.
#pragma once

// The next kernel may start once every block of this one has come here.
__device__ __forceinline__ void allow_next_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Returns when the kernel before has ended. Until then a kernel must not touch what earlier ones write, nor write what
// they read.
__device__ __forceinline__ void wait_for_last_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
