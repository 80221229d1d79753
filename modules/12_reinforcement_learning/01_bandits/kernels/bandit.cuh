// One gambler at one bandit of ARMS arms. An arm pays its mean, give or take 1, and the gambler does not know the
// means.
#pragma once

#include "choice.cuh"

enum Strategy { EPSILON_GREEDY, BOLTZMANN, UCB, THOMPSON };

struct Testbeds {
    const float* means;       // Testbeds x arms.
    const float* logarithms;  // Of each step's number, from the host: logf's last bit would differ from the CPU's.
    unsigned char* arms;      // Steps x testbeds: what was pulled,
    float* rewards;           // and what it paid.
    unsigned long long seed;
    int count, steps;
    float setting;  // The strategy's one number.
};

struct Gambler {
    Row<ARMS> estimates, pulls;

    __device__ int choose(const Testbeds& all, int testbed, int step, unsigned bits) {
        return STRATEGY == EPSILON_GREEDY ? draw(epsilon_greedy(estimates, ARMS, all.setting), bits)
               : STRATEGY == BOLTZMANN    ? draw(boltzmann(estimates, all.setting), bits)
                                          : most_hopeful(all, testbed, step);
    }

    // The other two are greedy, for a hope that is further from the estimate the less is known of the arm.
    __device__ int most_hopeful(const Testbeds& all, int testbed, int step) {
        Row<ARMS> hopes;
#pragma unroll
        for (int a = 0; a < ARMS; a++) {
            if (STRATEGY == UCB) {
                hopes[a] = pulls[a] ? estimates[a] + all.setting * sqrtf(all.logarithms[step] / pulls[a]) : INFINITY;
            } else {
                // A draw from what it believes of the mean, which before any pull was 0, give or take 1.
                const uint4 luck = luck_of(all.seed, testbed, step, 1 + a / 4);
                const float z = normal(a % 4 == 0 ? luck.x : a % 4 == 1 ? luck.y : a % 4 == 2 ? luck.z : luck.w);
                hopes[a] = (estimates[a] * pulls[a] + all.setting * z * sqrtf(pulls[a] + 1)) / (pulls[a] + 1);
            }
        }
        return hopes.best();
    }

    __device__ void play(const Testbeds& all, int testbed, int step) {
        const uint4 luck = luck_of(all.seed, testbed, step);
        const int arm = choose(all, testbed, step, luck.x);
        const float reward = all.means[size_t(testbed) * ARMS + arm] + normal(luck.y);
        all.arms[size_t(step) * all.count + testbed] = arm, all.rewards[size_t(step) * all.count + testbed] = reward;

        // The update rule, which keeps the mean of the arm's rewards: Q += (reward - Q) / pulls.
        // Registers have no addresses, so estimates[arm] would push the whole row out to memory.
        float estimate = 0, count = 0;
#pragma unroll
        for (int a = 0; a < ARMS; a++) {
            if (a == arm) estimate = estimates[a], count = ++pulls[a];
        }
        estimate += (reward - estimate) / count;
#pragma unroll
        for (int a = 0; a < ARMS; a++) estimates[a] = a == arm ? estimate : estimates[a];
    }
};
