// Each agent loads a value, nudges it and stores it, and pays no heed to the others. That is called Hogwild. Of those
// that load the same value, only the last to store has any effect.
//
// Launch: a thread for each agent. `words` starts as zeros.

#include "one_table.cuh"

struct Racing : OneTable {
    __device__ void nudge(int table, int state, int action, float target, float rate) {
        unsigned long long* word = at(table, state, action);
        asm volatile("st.relaxed.gpu.global.b64 [%0], %1;"
                     :
                     : "l"(word), "l"(load(word).nudged(target, rate).word)
                     : "memory");
    }
};

extern "C" __global__ void racing(School school, unsigned long long* words) {
    const int agent = blockIdx.x * blockDim.x + threadIdx.x;
    if (agent < school.agents) live(school, agent, Racing{{words, school.rules.states}});
}
