// TD(lambda) gives each step's error to all the states that led there. A state's eligibility trace says how much:
//
//     trace(s) += 1;  for every state:  V += rate * error * trace,  trace *= lambda
//
// The arrays are indexed by a variable, so they lie in local memory, and every step reads and writes all of both.
//
// Launch: a thread for each experiment.

#include "walk.cuh"

extern "C" __global__ void td_lambda(Experiments all) {
    experiment(all, [&](float* values, Walk& walk, float rate, float lambda) {
        float traces[STATES] = {};
        Outcome next;
        do {
            const int state = walk.state;
            next = walk.step(all);
            const float nudge = rate * (next.reward + values[next.state] - values[state]);
            traces[state] += 1;
            for (int s = 0; s < STATES; s++) values[s] += nudge * traces[s], traces[s] *= lambda;
        } while (next.choices);
    });
}
