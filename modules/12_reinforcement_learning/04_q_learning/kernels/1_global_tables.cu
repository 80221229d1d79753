// Each thread is an agent, with a table of its own in global memory. The agents of a warp are in different states, so
// its loads scatter, and each step waits for the last one's.
//
// Launch: a thread for each agent. `tables` is tables x states x actions x agents, and starts as zeros.

#include "agent.cuh"

extern "C" __global__ void global_tables(School school, float* tables) {
    const int agent = blockIdx.x * blockDim.x + threadIdx.x;
    if (agent >= school.agents) return;
    live(school, agent, Private{[&](int table, int state, int action) -> float& {
             return tables[size_t((table * school.rules.states + state) * ACTIONS + action) * school.agents + agent];
         }});
}
