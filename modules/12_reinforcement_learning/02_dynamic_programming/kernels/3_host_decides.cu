// Value iteration, with a launch for each sweep. After each, the host fetches the largest change to see whether to go
// on, and the GPU stands idle for that round trip.
//
// Launch: any grid of whole warps, once for each sweep.

#include "solver.cuh"

extern "C" __global__ void host_decides(Process process, Solver solver, int number) {
    sweep(solver, process.states, number,
          [&](int state, const float* values) { return best_worth(process, solver, state, values); });
}
