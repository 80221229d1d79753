// New: the instructions beneath WMMA. We now choose every address, so tiles can be swizzled instead of padded and can
// arrive by cp.async, and we know which lane holds which sum, so C is written straight from registers.
//
// The loop is in mma_loop.cuh, which later lessons share. The rung `unswizzled` is this file with SWIZZLED set to 0.

#include "mma_loop.cuh"

using Loop = MmaLoop<Half, false, SWIZZLED>;

extern "C" __global__ void __launch_bounds__(Loop::THREADS, 2) mma_sync(Operands in, unsigned short* c) {
    Loop::run(in, c, RoundTo<Half>{});
}
