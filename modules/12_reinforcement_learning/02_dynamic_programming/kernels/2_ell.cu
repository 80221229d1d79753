// The same sweep on the layout of process.cuh. All its loops have fixed lengths, so a thread's loads are in flight
// together.
//
// Launch: a thread for each state.

#include "process.cuh"

extern "C" __global__ void ell(Process process, const float* values, float* swept) {
    const int state = blockIdx.x * blockDim.x + threadIdx.x;
    if (state >= process.states) return;
    float most;
    process.best(state, values, most);
    swept[state] = most;
}
