// New: the tensor cores hardly ever stop.
//
//  - Warp-specialised: one warpgroup only fetches and two only multiply, and no barrier holds up the whole block.
//  - Persistent: a block stays for many tiles, so the start of one overlaps the end of the last.
//  - Clustered: two blocks each fetch half of a tile of B, and TMA delivers it to both.
//
// The loop is in hopper_loop.cuh, which later lessons share.

#include "hopper_loop.cuh"

HOPPER_KERNEL specialized(const __grid_constant__ TensorMaps maps, Operands in, unsigned short* c) {
    HopperLoop<Half>::run(maps, in, c, RoundTo<Half>{});
}
