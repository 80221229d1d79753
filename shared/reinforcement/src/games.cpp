// The device's games on the host, for environment.rs.

#include <algorithm>
#include <cmath>
#include <cstring>

// All that they need of CUDA.
#define __device__
#define __popc __builtin_popcount
struct uint4 {
    unsigned x, y, z, w;
};
using std::max;
using std::min;

#include "../kernels/episode.cuh"

// Calls `use` on the words as an episode of that game.
template <class Use>
static void as_episode(int game, int* words, Use use) {
    const auto as = [&](auto episode) {
        std::memcpy(&episode, words, sizeof episode);
        use(episode);
        std::memcpy(words, &episode, sizeof episode);
    };
    game == 1 ? as(EpisodeOf<Walker>{}) : game == 2 ? as(EpisodeOf<CartPole>{}) : as(EpisodeOf<Breakout>{});
}

extern "C" void game_reset(int game, const Rules* rules, int* words, const uint4* luck) {
    as_episode(game, words, [&](auto& episode) { episode.reset(*rules, *luck); });
}

extern "C" void game_step(int game, const Rules* rules, int* words, int action, const uint4* luck, float* reward) {
    as_episode(game, words, [&](auto& episode) { *reward = episode.step(*rules, action, *luck); });
}

extern "C" void game_observe(int game, int* words, int count, double* seen) {
    as_episode(game, words, [&](auto& episode) {
        for (int i = 0; i < count; i++) seen[i] = episode.game.observe(i);
    });
}
