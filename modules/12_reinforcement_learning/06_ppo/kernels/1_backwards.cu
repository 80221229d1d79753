// A step's advantage is its own surprise, and a fading share of the later ones in its episode. That is generalized
// advantage estimation:
//
//     A(t) = surprise(t) + discount * lambda * A(t + 1)
//
// So it goes backwards. A step with no action has an advantage of 0, which cuts the chain between two episodes.
//
// Launch: a thread for each environment.

#include "ppo.cuh"

extern "C" __global__ void backwards(Rollout rollout) {
    const int environment = blockIdx.x * blockDim.x + threadIdx.x;
    if (environment >= rollout.environments) return;
    float advantage = 0;
    for (int t = rollout.horizon; t >= 0; t--) {
        const int at = environment * (rollout.horizon + 1) + t;
        const Step* step = &rollout.steps[at];
        advantage =
            step->action == NO_ACTION ? 0 : surprise(rollout, step) + rollout.discount * rollout.lambda * advantage;
        rollout.advantages[at] = advantage;
    }
}
