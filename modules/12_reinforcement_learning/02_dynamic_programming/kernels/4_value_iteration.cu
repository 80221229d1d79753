// Value iteration in one launch: the device decides when the values have converged.
//
// Launch: cooperative, with as many blocks as run at once.

#include "converge.cuh"

extern "C" __global__ void value_iteration(Process process, Solver solver) {
    const auto backup = [&](int state, const float* values) { return best_worth(process, solver, state, values); };
    int sweeps = 0;
    const bool has_converged = converge(solver, process.states, sweeps, solver.most_sweeps, backup);
    report(solver, sweeps, has_converged);
}
