// Monte Carlo waits for the end of the episode, and moves each state towards what was earned from there on:
//
//     V(s) += rate * (G - V(s))
//
// An episode can be of any length, so there is no array to keep it in. It is simply walked twice.
//
// Launch: a thread for each experiment.

#include "walk.cuh"

extern "C" __global__ void monte_carlo(Experiments all) {
    experiment(all, [&](float* values, Walk& walk, float rate, float) {
        Walk scout = walk;
        Outcome next;
        float to_come = 0;
        do {
            next = scout.step(all);
            to_come += next.reward;
        } while (next.choices);
        do {
            values[walk.state] += rate * (to_come - values[walk.state]);
            next = walk.step(all);
            to_come -= next.reward;
        } while (next.choices);
    });
}
