// No update is lost: the store happens only if the word is still what was loaded, and else the agent tries again. So
// the agents queue for the popular states.
//
// atomicAdd would not do. A thousand agents would each add their nudge from the same old value, and overshoot.
//
// Launch: a thread for each agent. `words` starts as zeros.

#include "one_table.cuh"

struct Careful : OneTable {
    __device__ void nudge(int table, int state, int action, float target, float rate) {
        unsigned long long* word = at(table, state, action);
        Entry seen = load(word), assumed;
        do {
            assumed = seen;
            seen.word = atomicCAS(word, assumed.word, assumed.nudged(target, rate).word);
        } while (seen.word != assumed.word);
    }
};

extern "C" __global__ void compare_and_swap(School school, unsigned long long* words) {
    const int agent = blockIdx.x * blockDim.x + threadIdx.x;
    if (agent < school.agents) live(school, agent, Careful{{words, school.rules.states}});
}
