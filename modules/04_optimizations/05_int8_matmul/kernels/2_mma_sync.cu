// New: integer tensor cores. tensor_cores' loop moves bytes, so only the instruction changes: it now multiplies 32
// values of each row where it took 16.

#include "mma_loop.cuh"

extern "C" __global__ void __launch_bounds__(MmaLoop<Int8>::THREADS, 2) mma_sync(Operands in, int* c) {
    MmaLoop<Int8>::run(in, c, KeepSums<int>{});
}
