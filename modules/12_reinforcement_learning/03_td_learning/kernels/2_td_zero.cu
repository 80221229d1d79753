// TD(0) does not wait. It takes its own guess of the next state for the rest of the episode, which is called
// bootstrapping:
//
//     V(s) += rate * (reward + V(next) - V(s))
//
// Launch: a thread for each experiment.

#include "walk.cuh"

extern "C" __global__ void td_zero(Experiments all) {
    experiment(all, [&](float* values, Walk& walk, float rate, float) {
        Outcome next;
        do {
            const int state = walk.state;
            next = walk.step(all);
            values[state] += rate * (next.reward + values[next.state] - values[state]);
        } while (next.choices);
    });
}
