// Sweeps, until the values stop changing.
#pragma once

#include "process.cuh"
#include "warp.cuh"

// In a policy: every action that is allowed, with the same chance.
constexpr int AT_RANDOM = -1;

struct Solver {
    float* values;   // Two arrays of states, which the sweeps read and write in turn. They start as zeros.
    int* policy;     // It starts AT_RANDOM.
    float* changes;  // The largest of each sweep. With a word for each, none ever needs clearing. They start as zeros.
    int* outcome;    // The sweeps that were made, and then whether the values have converged.
    int most_sweeps;
    float tolerance;

    __device__ float* values_after(int sweeps, int states) const { return values + size_t(sweeps % 2) * states; }
};

// Replaces each state's value by backup(state, the old values). The grid may have any size.
template <class Backup>
__device__ void sweep(const Solver& solver, int states, int number, Backup backup) {
    const float* before = solver.values_after(number, states);
    float change = 0;
    for (int state = blockIdx.x * blockDim.x + threadIdx.x; state < states; state += gridDim.x * blockDim.x) {
        const float value = backup(state, before);
        // Rounding can keep a value's last bits moving for ever, so those do not count.
        change = fmaxf(change, fabsf(value - before[state]) - 0x1p-22f * fabsf(value));
        solver.values_after(number + 1, states)[state] = value;
    }
    change = block_max(change);
    // Floats that are not negative are in the same order as their bits.
    if (threadIdx.x == 0) atomicMax(reinterpret_cast<int*>(&solver.changes[number]), __float_as_int(change));
}

// The update rule of value iteration.
__device__ float best_worth(const Process& process, const Solver& solver, int state, const float* values) {
    float most;
    solver.policy[state] = process.best(state, values, most);
    return most;
}

// The update rule of policy evaluation.
__device__ float worth_by_policy(const Process& process, const Solver& solver, int state, const float* values) {
    if (solver.policy[state] != AT_RANDOM) return process.worth(state, solver.policy[state], values);
    float total = 0, allowed = 0;
    for (int action = 0; action < ACTIONS; action++) {
        const float value = process.worth(state, action, values);
        if (value != -INFINITY) total += value, allowed++;
    }
    return allowed ? total / allowed : 0;
}
