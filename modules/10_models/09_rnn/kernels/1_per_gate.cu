// The LSTM as its equations are written: a matmul and an activation for each of the four gates, and then this kernel.
// That is nine launches for each step, none with enough work to fill a GPU.
//
// Launch: a thread for each unit of each sequence, `count` in all.

#include "step_back.cuh"

extern "C" __global__ void per_gate(const float* gates, const float* c_before, float* c, float* h, int count,
                                    int hidden) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, first_gate = i / hidden * 4 * hidden + i % hidden;
    if (i >= count) return;
    float memory = c_before[i];
    h[i] = advance(load_gates(gates + first_gate, hidden), memory);
    c[i] = memory;
}
