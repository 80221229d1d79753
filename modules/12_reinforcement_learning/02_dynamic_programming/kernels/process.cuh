// The matrix in ELL: every state is padded to ACTIONS rows of BRANCHES entries, and the state is the fastest index. So
// neighbouring threads read neighbouring words, and there are no offsets to read first.
#pragma once

struct Process {
    const float* rewards;  // Actions x states. An action that is not allowed has -INFINITY.
    const int* next;       // Actions x branches x states,
    const float* chances;  // and so is this, with zeros as padding.
    int states;
    float discount;

    __device__ float worth(int state, int action, const float* values) const {
        float ahead = 0;
#pragma unroll
        for (int branch = 0; branch < BRANCHES; branch++) {
            const size_t at = size_t(action * BRANCHES + branch) * states + state;
            ahead += __ldg(&chances[at]) * values[__ldg(&next[at])];
        }
        return __ldg(&rewards[size_t(action) * states + state]) + discount * ahead;
    }

    // The first of the best actions, and its worth. A state with none has -1 and 0.
    __device__ int best(int state, const float* values, float& most) const {
        int chosen = -1;
        most = 0;
#pragma unroll 4
        for (int action = 0; action < ACTIONS; action++) {
            const float value = worth(state, action, values);
            if (value > (chosen == -1 ? -INFINITY : most)) chosen = action, most = value;
        }
        return chosen;
    }
};
