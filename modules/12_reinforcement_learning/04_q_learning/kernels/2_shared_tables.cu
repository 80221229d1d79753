// The tables move to shared memory, with the lane as the fastest index. So each lane has a bank to itself, whatever
// state it is in. No thread reads another's values, so there is no barrier.
//
// Launch: blocks of one warp, with a thread for each agent, and shared memory for their tables.

#include "agent.cuh"

extern "C" __global__ void __launch_bounds__(32) shared_tables(School school, float* tables) {
    extern __shared__ float own[][32];
    const int agent = blockIdx.x * 32 + threadIdx.x, entries = TABLES * school.rules.states * ACTIONS;
    if (agent >= school.agents) return;
    for (int entry = 0; entry < entries; entry++) own[entry][threadIdx.x] = 0;
    live(school, agent, Private{[&](int table, int state, int action) -> float& {
             return own[(table * school.rules.states + state) * ACTIONS + action][threadIdx.x];
         }});
    for (int entry = 0; entry < entries; entry++)
        tables[size_t(entry) * school.agents + agent] = own[entry][threadIdx.x];
}
