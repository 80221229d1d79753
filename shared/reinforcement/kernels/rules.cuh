// An environment with few states is a table. The host fills it from the rules in finite.rs, so one lookup serves all
// gridworlds, mazes and walks.
#pragma once

#include "luck.cuh"

struct alignas(16) Outcome {
    int state;
    int choices;  // The actions that it allows. With none, the episode has terminated.
    float reward, deviation;
};

struct Rules {
    const Outcome* outcomes;  // For each state and action, `branches` of them that are equally likely.
    int states, actions, branches;
    int start, first_choices;
    int limit;  // An episode is truncated after so many steps.

    __device__ Outcome follow(int state, int action, uint4 luck) const {
        Outcome outcome = outcomes[(state * actions + action) * branches + below(luck.y, branches)];
        outcome.reward += outcome.deviation * normal(luck.z);
        return outcome;
    }
};
