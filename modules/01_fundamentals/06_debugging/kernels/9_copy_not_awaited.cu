// __syncthreads() waits for threads, and a bulk copy is none: the thread that started it has long moved on. Only the
// copy's own barrier says that the bytes have landed.
#include "bulk_copy.cuh"

extern "C" __global__ void buggy(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ Stage stage;
    stage.init();
    const unsigned bytes = bytes_to_copy(n);
    if (threadIdx.x == 0) {
        stage.full.arrive_and_expect(bytes);
        stage.start_copy(x + global_index(), bytes);
    }
    __syncthreads();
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
