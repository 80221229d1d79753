// New: tensor_cores' Hopper loop, again with only the instruction changed.

#include "hopper_loop.cuh"

HOPPER_KERNEL hopper(const __grid_constant__ TensorMaps maps, Operands in, int* c) {
    HopperLoop<Int8>::run(maps, in, c, KeepSums<int>{});
}
