// The loop of sweeps, on the device. In a cooperative launch all blocks run at once, so the whole grid can have a
// barrier.
#pragma once

#include <cooperative_groups.h>

#include "solver.cuh"

// Counts its sweeps in `sweeps`, and stops at `limit`. Returns whether the values converged. All threads read the same
// change, so all leave together.
template <class Backup>
__device__ bool converge(const Solver& solver, int states, int& sweeps, int limit, Backup backup) {
    while (sweeps < limit) {
        sweep(solver, states, sweeps, backup);
        cooperative_groups::this_grid().sync();  // Every new value has been written, and every change.
        if (solver.changes[sweeps++] <= solver.tolerance) return true;
    }
    return false;
}

__device__ void report(const Solver& solver, int sweeps, bool has_converged) {
    if (blockIdx.x == 0 && threadIdx.x == 0) solver.outcome[0] = sweeps, solver.outcome[1] = has_converged;
}
