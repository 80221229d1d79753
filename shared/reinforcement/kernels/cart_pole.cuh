// Gymnasium's CartPole-v1: push a cart left or right, to keep the pole on it upright. Each step earns 1.
#pragma once

#include "rules.cuh"

struct CartPole {
    float place, speed, angle, spin;

    __device__ void reset(const Rules&, uint4 luck) {
        const auto near_zero = [](unsigned bits) { return 0.1f * uniform(bits) - 0.05f; };
        *this = {near_zero(luck.x), near_zero(luck.y), near_zero(luck.z), near_zero(luck.w)};
    }

    // Sets the reward, and says whether the episode has terminated.
    __device__ bool step(const Rules&, int action, uint4, float& reward) {
        constexpr float GRAVITY = 9.8f, POLE = 0.1f, MASS = 1.1f, HALF_LENGTH = 0.5f, SECONDS = 0.02f;
        // Within 12 degrees these series are as close as sinf and cosf, and a CPU gets the same bits from them.
        const float square = angle * angle;
        const float sine = angle * (1 - square * (1 / 6.0f - square * (1 / 120.0f)));
        const float cosine = 1 - square * (0.5f - square * (1 / 24.0f - square * (1 / 720.0f)));

        const float push = ((action ? 10 : -10) + POLE * HALF_LENGTH * spin * spin * sine) / MASS;
        const float twist =
            (GRAVITY * sine - cosine * push) / (HALF_LENGTH * (4 / 3.0f - POLE / MASS * cosine * cosine));
        place += SECONDS * speed, speed += SECONDS * (push - POLE * HALF_LENGTH / MASS * twist * cosine);
        angle += SECONDS * spin, spin += SECONDS * twist;
        reward = 1;
        return fabsf(place) > 2.4f || fabsf(angle) > 0.20943951f;
    }

    __device__ float observe(int i) const { return i == 0 ? place : i == 1 ? speed : i == 2 ? angle : spin; }
};
