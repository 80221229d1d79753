// A barrier's round ends when exactly the expected bytes have landed. The last block copies less than a tile, so if it
// expects a whole one, it waits for ever.
#include "bulk_copy.cuh"

extern "C" __global__ void buggy(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ Stage stage;
    stage.init();
    const unsigned bytes = bytes_to_copy(n);
    if (threadIdx.x == 0) {
        stage.full.arrive_and_expect(sizeof stage.tile);
        stage.start_copy(x + global_index(), bytes);
    }
    stage.full.wait(0);
    atomicAdd(sum, stage.own_value(x, n, bytes));
}

extern "C" __global__ void fixed(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ Stage stage;
    stage.init();
    const unsigned bytes = bytes_to_copy(n);
    if (threadIdx.x == 0) {
        stage.full.arrive_and_expect(bytes);
        stage.start_copy(x + global_index(), bytes);
    }
    stage.full.wait(0);
    atomicAdd(sum, stage.own_value(x, n, bytes));
}
