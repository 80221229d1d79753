// Every tile gets the same work, though most lie wholly inside or outside each disc.
//
// Launch: blocks of 256 threads, one for each tile of 64 x 64 pixels; then add_up.

#include "discs.cuh"

extern "C" __global__ void flat(Scene scene) { paint_pixel_by_pixel(scene, blockIdx.x * LEAF, blockIdx.y * LEAF); }
