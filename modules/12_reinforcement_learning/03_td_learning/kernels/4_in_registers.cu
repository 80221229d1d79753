// The same, but it looks at every state to find the two that it wants. That is more instructions, but every index is
// now known to the compiler, so both arrays stay in registers.
//
// Launch: a thread for each experiment.

#include "walk.cuh"

extern "C" __global__ void in_registers(Experiments all) {
    experiment(all, [&](float* values, Walk& walk, float rate, float lambda) {
        float traces[STATES] = {};
        Outcome next;
        do {
            const int state = walk.state;
            next = walk.step(all);
            float here = 0, there = 0;
#pragma unroll
            for (int s = 0; s < STATES; s++)
                here = s == state ? values[s] : here, there = s == next.state ? values[s] : there;
            const float nudge = rate * (next.reward + there - here);
#pragma unroll
            for (int s = 0; s < STATES; s++) {
                if (s == state) traces[s] += 1;
                values[s] += nudge * traces[s], traces[s] *= lambda;
            }
        } while (next.choices);
    });
}
