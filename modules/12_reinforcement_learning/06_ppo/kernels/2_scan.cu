// Each step is a map, A -> own + kept * A, and two such maps make a third. Whatever combines like that can be scanned.
// So a warp takes 32 steps at once, and after five rounds each lane has the map from the end of them to its own.
//
// Launch: a warp for each environment.

#include "ppo.cuh"
#include "warp.cuh"

extern "C" __global__ void scan(Rollout rollout) {
    const int environment = blockIdx.x * (blockDim.x / WARP_SIZE) + threadIdx.x / WARP_SIZE,
              lane = threadIdx.x % WARP_SIZE;
    if (environment >= rollout.environments) return;
    const int first = environment * (rollout.horizon + 1);
    if (lane == 0) rollout.advantages[first + rollout.horizon] = 0;
    float later = 0;
    // Lane 0 has the last step.
    for (int end = rollout.horizon; end > 0; end -= WARP_SIZE) {
        const int t = end - 1 - lane;
        float own = 0, kept = 0;
        if (t >= 0 && rollout.steps[first + t].action != NO_ACTION) {
            own = surprise(rollout, &rollout.steps[first + t]), kept = rollout.discount * rollout.lambda;
        }
        for (int distance = 1; distance < WARP_SIZE; distance *= 2) {
            const float their_own = __shfl_up_sync(ALL_LANES, own, distance),
                        their_kept = __shfl_up_sync(ALL_LANES, kept, distance);
            if (lane >= distance) own += kept * their_own, kept *= their_kept;
        }
        const float advantage = own + kept * later;
        if (t >= 0) rollout.advantages[first + t] = advantage;
        later = __shfl_sync(ALL_LANES, advantage, WARP_SIZE - 1);
    }
}
