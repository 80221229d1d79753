// Shows episodes to a network, and plays them out by its best actions.

#include "choice.cuh"
#include "episode.cuh"
#include "floats.cuh"

// The episodes lie `stride` words apart. Launch: a thread for each element of `seen`.
extern "C" __global__ void observe(const int* episodes, int stride, int count, Float* seen) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i / OBSERVED >= count) return;
    const auto& episode = reinterpret_cast<const Episode&>(episodes[size_t(i / OBSERVED) * stride]);
    seen[i] = from_float<Float>(episode.game.observe(i % OBSERVED));
}

// A row of `scores` starts with one for each action. Launch: a thread for each episode.
extern "C" __global__ void play(Rules rules, Episode* episodes, int count, const float* scores, int pitch,
                                unsigned long long seed) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count || episodes[i].ending != GOING) return;
    const int action = reinterpret_cast<const Row<ACTIONS>&>(scores[i * pitch]).best();
    episodes[i].step(rules, action, luck_of(seed, i, episodes[i].steps));
}
