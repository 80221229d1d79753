// A game in progress, for agents that see an observation and not a state's number. The host compiles this too.
#pragma once

#include "breakout.cuh"
#include "cart_pole.cuh"

// Plays by a table. It is seen as a 1 for its state, among zeros.
struct Walker {
    int state;

    __device__ void reset(const Rules& rules, uint4) { state = rules.start; }

    __device__ bool step(const Rules& rules, int action, uint4 luck, float& reward) {
        const Outcome outcome = rules.follow(state, action, luck);
        state = outcome.state, reward = outcome.reward;
        return outcome.choices == 0;
    }

    __device__ float observe(int i) const { return i == state; }
};

// After termination there is nothing more to earn. Truncation only means that we stopped watching, so the last state
// still has its value.
enum Ending { GOING, TERMINATED, TRUNCATED };

template <class Game>
struct EpisodeOf {
    Game game;
    int steps;
    Ending ending;
    float score;

    __device__ void reset(const Rules& rules, uint4 luck) {
        game.reset(rules, luck);
        steps = 0, ending = GOING, score = 0;
    }

    // Returns the reward. It leaves luck.x to the agent.
    __device__ float step(const Rules& rules, int action, uint4 luck) {
        float reward;
        const bool terminates = game.step(rules, action, luck, reward);
        steps++, score += reward;
        ending = terminates ? TERMINATED : steps == rules.limit ? TRUNCATED : GOING;
        return reward;
    }
};

// A kernel is compiled for one GAME, with its number of ACTIONS, and of floats that are OBSERVED.
#if GAME == 1
using Episode = EpisodeOf<Walker>;
#elif GAME == 2
using Episode = EpisodeOf<CartPole>;
#elif GAME == 3
using Episode = EpisodeOf<Breakout>;
#endif
