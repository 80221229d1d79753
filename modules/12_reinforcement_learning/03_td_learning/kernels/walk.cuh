// Prediction: learning what each state is worth under a fixed policy, from episodes alone. There is no discount.
// A thread is a whole experiment, with a rate and a lambda of its own, so one launch sweeps all the settings.
#pragma once

#include "rules.cuh"

struct Experiments {
    Rules rules;
    const float2* settings;  // The rate and lambda of each.
    const float* truth;
    float* values;  // States x experiments, at the end.
    float* errors;  // Episodes x experiments: the root mean square over the states that are not terminal.
    unsigned long long seed;
    int count, episodes;
    int walks;  // Experiments that are this far apart see the same episodes, which makes their comparison fair.
    float first_guess;
};

// A walker that can be copied. Its luck comes from a counter, so a copy walks the same way.
struct Walk {
    int agent, state;
    unsigned clock;

    __device__ Outcome step(const Experiments& all) {
        const Outcome next = all.rules.follow(state, 0, luck_of(all.seed, agent, clock++));
        state = next.state;
        return next;
    }
};

// Runs episode(values, walk, rate, lambda) again and again, and keeps the score.
template <class Episode>
__device__ void experiment(const Experiments& all, Episode episode) {
    const int number = blockIdx.x * blockDim.x + threadIdx.x;
    if (number >= all.count) return;
    float values[STATES];
#pragma unroll
    for (int s = 0; s < STATES; s++) values[s] = s == 0 || s == STATES - 1 ? 0 : all.first_guess;
    Walk walk{number % all.walks, 0, 0};
    for (int done = 0; done < all.episodes; done++) {
        walk.state = all.rules.start;
        episode(values, walk, all.settings[number].x, all.settings[number].y);
        float squares = 0;
#pragma unroll
        for (int s = 0; s < STATES; s++) squares += (values[s] - all.truth[s]) * (values[s] - all.truth[s]);
        all.errors[size_t(done) * all.count + number] = sqrtf(squares / (STATES - 2));
    }
#pragma unroll
    for (int s = 0; s < STATES; s++) all.values[size_t(s) * all.count + number] = values[s];
}
