// New: the same epilogue on the Hopper loop.

#include "dequantize.cuh"
#include "hopper_loop.cuh"

HOPPER_KERNEL hopper_fused(const __grid_constant__ TensorMaps maps, Operands in, float* c, const float* a_scales,
                           const float* b_scales) {
    HopperLoop<Int8>::run(maps, in, c, Dequantize{a_scales, b_scales, in.m, in.n});
}
