// Evaluate the policy, take the actions that are best by its values, and repeat. Evaluation reads one row of each
// state, where value iteration reads them all.
//
// Launch: cooperative, with as many blocks as run at once.

#include "converge.cuh"

// With no discount, a policy that walks in a circle has no finite value. So an evaluation may be cut short.
constexpr int MOST_OF_AN_EVALUATION = 200;

extern "C" __global__ void policy_iteration(Process process, Solver solver) {
    const auto evaluate = [&](int state, const float* values) {
        return worth_by_policy(process, solver, state, values);
    };
    const auto improve = [&](int state, const float* values) { return best_worth(process, solver, state, values); };
    int sweeps = 0;
    bool is_stable = false;
    while (!is_stable && sweeps != solver.most_sweeps) {
        converge(solver, process.states, sweeps, min(sweeps + MOST_OF_AN_EVALUATION, solver.most_sweeps), evaluate);
        // It ends when no new action gains anything. Waiting for no action to change could take for ever, between ties.
        is_stable = converge(solver, process.states, sweeps, min(sweeps + 1, solver.most_sweeps), improve);
    }
    report(solver, sweeps, is_stable);
}
