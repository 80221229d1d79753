// What SGD and AdamW share: one pass over the flat buffer, four weights to a thread. Gradients are Floats, and the
// working copy is of OtherFloats.
//
// Launch: a block of THREADS threads for every THREADS * 4 weights.
#pragma once

#include "other_float.cuh"
#include "scalar.cuh"

constexpr int THREADS = 256;

// The indices at which weight decay is switched off or on, in ascending order, and then all ones. As an argument it
// needs no memory of its own, and a warp reads it from the constant cache.
struct Switches {
    static constexpr int MOST = 512;
    unsigned at[MOST], starts_off;

    // How many lie at or before `index`.
    __device__ __forceinline__ int count_up_to(unsigned index) const {
        int count = 0;
#pragma unroll
        for (int step = MOST / 2; step > 0; step /= 2) count += at[count + step - 1] <= index ? step : 0;
        return count;
    }
};

// The states that a rule does not keep are null, and so is a working copy that is not wanted.
struct Buffers {
    const Float* gradients;
    float* weights;
    float* states[2];
    OtherFloat* working_copy;
    unsigned count, is_aligned;
};

// Calls rule(weight, gradient, first state, second state, decays) for N neighbours. `passed` switches lie before them.
template <int N, int STATES, class Rule>
__device__ __forceinline__ void update_pack(const Buffers& all, unsigned first, const Switches& switches, int& passed,
                                            float scale, Rule rule) {
    float weights[N], gradients[N], states[2][N] = {};
    load_pack(weights, all.weights + first);
    load_pack(gradients, all.gradients + first);
#pragma unroll
    for (int s = 0; s < STATES; s++) load_pack(states[s], all.states[s] + first);
#pragma unroll
    for (int i = 0; i < N; i++) {
        while (switches.at[passed] <= first + i) passed++;
        rule(weights[i], gradients[i] * scale, states[0][i], states[1][i], passed % 2 == switches.starts_off);
    }
    store_pack(all.weights + first, weights);
#pragma unroll
    for (int s = 0; s < STATES; s++) store_pack(all.states[s] + first, states[s]);
    if (all.working_copy) store_pack(all.working_copy + first, weights);
}

template <int STATES, class Rule>
__device__ __forceinline__ void update(const Buffers& all, const Switches& switches, float scale, Rule rule) {
    if (!isfinite(scale)) return;
    const unsigned start = blockIdx.x * THREADS * 4;
    int passed = switches.count_up_to(start);
    if (all.is_aligned && start + THREADS * 4 <= all.count) {
        return update_pack<4, STATES>(all, start + 4 * threadIdx.x, switches, passed, scale, rule);
    }
    for (unsigned i = start + threadIdx.x; i < min(start + THREADS * 4, all.count); i += THREADS) {
        update_pack<1, STATES>(all, i, switches, passed, scale, rule);
    }
}
