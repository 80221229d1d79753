// One step of the backward pass, but for its products. `dh` and `dc` hold what the next step has sent back.
//
// Launch: a thread for each unit of each sequence, `count` in all.
#pragma once

#include "cell.cuh"

extern "C" __global__ void step_back(const float* gates, const float* c_before, const float* c, const float* dy,
                                     const float* dh, float* dc, float* dgates, int count, int hidden) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, first_gate = i / hidden * 4 * hidden + i % hidden;
    if (i >= count) return;
    const Gates own = load_gates(gates + first_gate, hidden);
    store_gates(dgates + first_gate, hidden, go_back(own, c_before[i], c[i], dy[i] + dh[i], dc[i]));
}
