// Shared memory now limits how many agents an SM holds. But a wall or a terminal state has no actions, and needs no
// values. So the table becomes CSR: a state's values start at first[state]. All the agents share those offsets, and a
// row's columns are its first few actions, so no more indices are needed.
//
// Launch: as the last rung, but with room for first[states] values in a table. `tables` starts as zeros.

#include "agent.cuh"

extern "C" __global__ void __launch_bounds__(32)
    sparse_tables(School school, float* tables, const int* __restrict__ first) {
    extern __shared__ float own[][32];
    const int agent = blockIdx.x * 32 + threadIdx.x, states = school.rules.states, entries = first[states];
    if (agent >= school.agents) return;
    const auto place = [&](int table, int state, int action) -> float& {
        return own[table * entries + first[state] + action][threadIdx.x];
    };
    for (int entry = 0; entry < TABLES * entries; entry++) own[entry][threadIdx.x] = 0;
    live(school, agent, Private{place});
    for (int row = 0; row < TABLES * states; row++) {
        const int state = row % states;
        for (int action = 0; action < first[state + 1] - first[state]; action++) {
            tables[size_t(row * ACTIONS + action) * school.agents + agent] = place(row / states, state, action);
        }
    }
}
