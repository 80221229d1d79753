// PPO acts for a while, works out which actions turned out better than it expected, and makes those more likely.
// For each state the network gives a score for each action, and then its guess of the state's value.
#pragma once

#include "choice.cuh"
#include "episode.cuh"
#include "surrogate.cuh"

constexpr int OUTPUTS = ACTIONS + 1, NO_ACTION = -1;

struct Step {
    Episode episode;  // Before the action.
    int action;
    float log_chance, value, reward;
};

struct Rollout {
    Rules rules;
    Episode* episodes;
    Step* steps;  // Environments x (horizon + 1). The last of a row has only a value, for the others to look ahead to.
    float* advantages;
    const float* standardized;  // The advantages, with a mean of 0 and a deviation of 1.
    float* losses;
    const unsigned long long* iterations;
    unsigned long long seed;
    int environments, horizon;
    float discount, lambda, reward_scale, clip, value_weight, entropy_weight;
};

__device__ Row<ACTIONS> log_softmax(const float* scores) {
    Row<ACTIONS> row;
    for (int a = 0; a < ACTIONS; a++) row[a] = scores[a];
    const float most = row.largest();
    float total = 0;
    for (int a = 0; a < ACTIONS; a++) total += expf(row[a] - most);
    for (int a = 0; a < ACTIONS; a++) row[a] -= most + logf(total);
    return row;
}

// An episode that has ended stays for one more step, which takes no action and resets it. So the network sees its last
// state too, whose value a truncated episode needs.
__device__ void act(const Rollout& rollout, int environment, int t, Episode& episode, const float* outputs) {
    Step step{episode, NO_ACTION, 0, outputs[ACTIONS], 0};
    if (t != rollout.horizon) {
        const uint4 luck = luck_of(rollout.seed, environment, *rollout.iterations * rollout.horizon + t);
        if (episode.ending != GOING) {
            episode.reset(rollout.rules, luck);
        } else {
            Row<ACTIONS> logs = log_softmax(outputs), chances;
            for (int a = 0; a < ACTIONS; a++) chances[a] = expf(logs[a]);
            step.action = draw(chances, luck.x);
            for (int a = 0; a < ACTIONS; a++) step.log_chance += a == step.action ? logs[a] : 0;
            step.reward = episode.step(rollout.rules, step.action, luck);
        }
    }
    rollout.steps[environment * (rollout.horizon + 1) + t] = step;
}

// How much better a step turned out than its value said: the temporal difference error.
__device__ float surprise(const Rollout& rollout, const Step* step) {
    const float ahead = step[1].episode.ending == TERMINATED ? 0 : step[1].value;
    return rollout.reward_scale * step->reward + rollout.discount * ahead - step->value;
}

// The update rule. Writes one step's loss, and its gradient times `share`, which may replace the outputs.
__device__ void learn(const Rollout& rollout, int at, const float* outputs, float* d_outputs, float share) {
    const Step& step = rollout.steps[at];
    Row<ACTIONS> logs = log_softmax(outputs);
    float taken = 0, entropy = 0;
    for (int a = 0; a < ACTIONS; a++) taken += a == step.action ? logs[a] : 0, entropy -= expf(logs[a]) * logs[a];
    const Surrogate policy = surrogate(expf(taken - step.log_chance), rollout.standardized[at], rollout.clip);
    const float miss = outputs[ACTIONS] - (step.value + rollout.advantages[at]);

    // A bonus for entropy keeps the policy from settling before it has explored.
    const float counts = step.action != NO_ACTION;
    rollout.losses[at] =
        counts * (policy.loss + rollout.value_weight * miss * miss / 2 - rollout.entropy_weight * entropy);
    for (int a = 0; a < ACTIONS; a++) {
        const float chance = expf(logs[a]);
        d_outputs[a] =
            counts * share *
            (policy.slope * ((a == step.action) - chance) + rollout.entropy_weight * chance * (logs[a] + entropy));
    }
    d_outputs[ACTIONS] = counts * share * rollout.value_weight * miss;
}
