// The four gates multiply the same h, so one matmul with their matrices stacked gives all their sums. This kernel does
// the rest, and leaves the activated gates in the sums' place for the backward pass: two launches for each step.
//
// Launch: a thread for each unit of each sequence, `count` in all.

#include "step_back.cuh"

extern "C" __global__ void fused_cell(float* gates, const float* c_before, float* c, float* h, int count, int hidden) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, first_gate = i / hidden * 4 * hidden + i % hidden;
    if (i >= count) return;
    const Gates own = activate(load_gates(gates + first_gate, hidden));
    store_gates(gates + first_gate, hidden, own);
    float memory = c_before[i];
    h[i] = advance(own, memory);
    c[i] = memory;
}
