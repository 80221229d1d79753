// PPO's objective for one action. `ratio` is its chance now over its chance when it was taken. An action with a
// positive advantage should become more likely, but there is no more to gain once the ratio has left 1 +- clip. That
// keeps the policy near the one that gathered the data, so the data can be used several times.
#pragma once

struct Surrogate {
    float loss;
    float slope;  // With respect to the logarithm of the action's chance.
};

__device__ inline Surrogate surrogate(float ratio, float advantage, float clip) {
    const float plain = -advantage * ratio, clipped = -advantage * fminf(fmaxf(ratio, 1 - clip), 1 + clip);
    return plain >= clipped ? Surrogate{plain, plain} : Surrogate{clipped, 0};
}
