// The values of a given policy, in place of the best one's.
//
// Launch: cooperative, with as many blocks as run at once.

#include "converge.cuh"

extern "C" __global__ void policy_evaluation(Process process, Solver solver) {
    const auto backup = [&](int state, const float* values) { return worth_by_policy(process, solver, state, values); };
    int sweeps = 0;
    const bool has_converged = converge(solver, process.states, sweeps, solver.most_sweeps, backup);
    report(solver, sweeps, has_converged);
}
