// Q-learning with a network in place of the table. Two things keep that from chasing its own tail: it learns from a
// replay buffer of old steps, in a random order, and its targets come from a copy of the network that changes seldom.

#include "choice.cuh"
#include "episode.cuh"
#include "floats.cuh"

// It holds states, which are drawn only when they are sampled. Breakout's is 24 bytes, and its picture 1200.
struct Transition {
    Episode before, after;
    int action;
    float reward;
};

struct Agent {
    Rules rules;
    Episode* episodes;
    Transition* replay;  // A ring, in which the newest replace the oldest.
    Transition* batch;
    // What changes from round to round is on the device, so one graph serves for all.
    const unsigned long long* rounds;
    const float* epsilon;
    unsigned long long seed;
    int environments, capacity, batch_size, period;
    float discount;
    float reward_scale;  // Keeps the values near 1. At 100, Huber's loss would all but ignore a rare fall to 0.
};

enum Purpose { STEP, RESET, SAMPLE };

// `values` has the network's row for each episode. Launch: a thread for each environment.
extern "C" __global__ void act(Agent agent, const Row<ACTIONS>* values) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= agent.environments) return;
    const unsigned long long round = *agent.rounds;
    const uint4 luck = luck_of(agent.seed, i, round, STEP);
    Episode episode = agent.episodes[i];
    Transition& kept = agent.replay[(round * agent.environments + i) % agent.capacity];
    kept.before = episode;
    const int action = draw(epsilon_greedy(values[i], ACTIONS, *agent.epsilon), luck.x);
    kept.action = action, kept.reward = episode.step(agent.rules, action, luck), kept.after = episode;
    if (episode.ending != GOING) episode.reset(agent.rules, luck_of(agent.seed, i, round, RESET));
    agent.episodes[i] = episode;
}

// Launch: a thread for each row of the batch.
extern "C" __global__ void sample(Agent agent) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= agent.batch_size) return;
    const unsigned filled = min((*agent.rounds + 1) * agent.environments, (unsigned long long)agent.capacity);
    agent.batch[i] = agent.replay[below(luck_of(agent.seed, i, *agent.rounds, SAMPLE).x, filled)];
}

// The update rule: Q(before, action) should be reward + discount * the target network's best Q(after). The loss is
// Huber's, whose slope never passes 1, so that one surprise cannot swamp a batch. Launch: as `sample`.
extern "C" __global__ void temporal_difference(Agent agent, const Row<ACTIONS>* values, const Row<ACTIONS>* targets,
                                               Float* d_values, float* losses) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= agent.batch_size) return;
    const Transition& step = agent.batch[i];
    const float ahead = step.after.ending == TERMINATED ? 0 : targets[i].largest();
    const float error = values[i].of[step.action] - (agent.reward_scale * step.reward + agent.discount * ahead);
    const float slope = fminf(fmaxf(error, -1), 1);
    losses[i] = slope * (error - slope / 2);
    for (int a = 0; a < ACTIONS; a++)
        d_values[i * ACTIONS + a] = from_float<Float>(a == step.action ? slope / agent.batch_size : 0);
}

// Every `period` rounds, the target network catches up. Launch: a thread for each weight.
extern "C" __global__ void follow(Agent agent, const Float* weights, Float* target, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count && *agent.rounds % agent.period == 0) target[i] = weights[i];
}
