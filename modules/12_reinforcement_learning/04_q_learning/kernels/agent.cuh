// One agent's whole life. Q(state, action) is its guess of what it will earn from there. After each step,
//
//     Q(state, action) += rate * (reward + discount * ahead - Q(state, action))
//
// and the four RULEs differ only in `ahead`, their guess of the next state's worth.
#pragma once

#include "choice.cuh"
#include "rules.cuh"

enum Rule { Q_LEARNING, SARSA, EXPECTED_SARSA, DOUBLE_Q };
constexpr int TABLES = RULE == DOUBLE_Q ? 2 : 1;

struct School {
    Rules rules;
    const float2* schedule;  // The rate of each episode, and its epsilon or temperature.
    float* scores;           // Episodes x agents,
    int* lengths;            // and so is this.
    unsigned long long seed;
    int agents, episodes;
    float discount;
};

// `q` is wherever the values are kept. It has get(table, state, action) and nudge(table, state, action, target, rate).
template <class Values>
__device__ void live(const School& school, int agent, Values q) {
    const auto row = [&](int table, int state, int choices) {
        Row<ACTIONS> values;
#pragma unroll
        for (int a = 0; a < ACTIONS; a++) values[a] = a < choices ? q.get(table, state, a) : -INFINITY;
        return values;
    };
    const auto policy = [&](int state, int choices, float exploration) {
        Row<ACTIONS> values = row(0, state, choices);
        if (RULE == DOUBLE_Q) {
            Row<ACTIONS> others = row(1, state, choices);
#pragma unroll
            for (int a = 0; a < ACTIONS; a++) values[a] = (values[a] + others[a]) / 2;
        }
        return BOLTZMANN ? boltzmann(values, exploration) : epsilon_greedy(values, choices, exploration);
    };

    // One loop over steps, and none over episodes. With two, every lane would wait for its warp's longest episode.
    const Rules& rules = school.rules;
    int episode = 0, length = 0, state = rules.start, choices = rules.first_choices, planned = -1;
    float score = 0;
    for (unsigned clock = 0; episode < school.episodes; clock++) {
        const uint4 luck = luck_of(school.seed, agent, clock);
        const auto [rate, exploration] = school.schedule[episode];
        const int action = planned != -1 ? planned : draw(policy(state, choices, exploration), luck.x);
        const Outcome next = rules.follow(state, action, luck);

        const int table = luck.w % TABLES;
        float ahead = 0;  // After termination there is nothing more to earn.
        if (next.choices) {
            Row<ACTIONS> there = row(table, next.state, next.choices);
            if (RULE == Q_LEARNING) {  // The best action's value.
                ahead = there.largest();
            } else if (RULE == SARSA) {  // That of the action that it will really take.
                planned = draw(policy(next.state, next.choices, exploration), luck.w);
                ahead = q.get(0, next.state, planned);
            } else if (RULE == EXPECTED_SARSA) {  // The mean of that.
                Row<ACTIONS> chances = policy(next.state, next.choices, exploration);
#pragma unroll
                for (int a = 0; a < ACTIONS; a++) ahead += chances[a] ? chances[a] * there[a] : 0;
            } else {  // One table picks, and the other judges, so a lucky guess cannot praise itself.
                ahead = q.get(1 - table, next.state, there.best());
            }
        }
        q.nudge(table, state, action, next.reward + school.discount * ahead, rate);

        state = next.state, choices = next.choices, score += next.reward, length++;
        if (choices == 0 || length == rules.limit) {
            const size_t at = size_t(episode++) * school.agents + agent;
            school.scores[at] = score, school.lengths[at] = length;
            length = 0, state = rules.start, choices = rules.first_choices, planned = -1, score = 0;
        }
    }
}

// Values that one agent has to itself. place(table, state, action) says where each is.
template <class Place>
struct Private {
    Place place;

    __device__ float get(int table, int state, int action) { return place(table, state, action); }

    __device__ void nudge(int table, int state, int action, float target, float rate) {
        float& value = place(table, state, action);
        value += rate * (target - value);
    }
};

template <class Place>
Private(Place) -> Private<Place>;
