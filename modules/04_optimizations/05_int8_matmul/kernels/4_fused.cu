// New: the sums are scaled while they are still in registers. That saves writing them as integers and reading them
// back.

#include "dequantize.cuh"
#include "mma_loop.cuh"

extern "C" __global__ void __launch_bounds__(MmaLoop<Int8>::THREADS, 2)
    fused(Operands in, float* c, const float* a_scales, const float* b_scales) {
    MmaLoop<Int8>::run(in, c, Dequantize{a_scales, b_scales, in.m, in.n});
}
