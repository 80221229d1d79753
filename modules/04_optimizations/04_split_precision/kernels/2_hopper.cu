// New: the same pieces go through tensor_cores' Hopper loop. While one warpgroup promotes its sums, the other has the
// tensor cores.

#include "hopper_loop.cuh"
#include "split.cuh"

HOPPER_KERNEL hopper(const __grid_constant__ TensorMaps maps, Operands in, float* c) {
    HopperLoop<Piece, PROMOTED>::run(maps, in, c, KeepSums<float>{});
}
