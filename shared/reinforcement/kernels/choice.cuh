// From the values of actions to the chance of taking each, and from those to one action. Every loop has a fixed length,
// so a row stays in registers. An action that is not allowed has the value -INFINITY.
#pragma once

#include "luck.cuh"

template <int N>
struct Row {
    float of[N];

    __device__ float& operator[](int action) { return of[action]; }

    __device__ float largest() const {
        float most = of[0];
#pragma unroll
        for (int a = 1; a < N; a++) most = fmaxf(most, of[a]);
        return most;
    }

    // The first of the largest.
    __device__ int best() const {
        const float most = largest();
        int first = 0;
#pragma unroll
        for (int a = N - 1; a >= 0; a--) first = of[a] == most ? a : first;
        return first;
    }
};

// The first `allowed` actions share a chance of epsilon, and the best ones share the rest.
template <int N>
__device__ Row<N> epsilon_greedy(Row<N> values, int allowed, float epsilon) {
    const float most = values.largest();
    int ties = 0;
#pragma unroll
    for (int a = 0; a < N; a++) ties += values[a] == most;
    const float any = epsilon / allowed, best = any + (1 - epsilon) / ties;
#pragma unroll
    for (int a = 0; a < N; a++) values[a] = values[a] == most ? best : a < allowed ? any : 0;
    return values;
}

// e^x for x <= 0, as (e^(x / 256))^256. expf is closer, but its last bit differs from a CPU's.
__device__ inline float repeatable_exp(float x) {
    const float small = x / 256;
    float power = x < -80 ? 0 : 1 + small + small * small / 2;
#pragma unroll
    for (int i = 0; i < 8; i++) power *= power;
    return power;
}

// Chances in proportion to e^(value / temperature): the softmax.
template <int N>
__device__ Row<N> boltzmann(Row<N> values, float temperature) {
    const float most = values.largest(), coldness = 1 / temperature;
    float total = 0;
#pragma unroll
    for (int a = 0; a < N; a++) total += values[a] = repeatable_exp((values[a] - most) * coldness);
    const float share = 1 / total;
#pragma unroll
    for (int a = 0; a < N; a++) values[a] *= share;
    return values;
}

// Lays the chances end to end, and throws a dart. If rounding leaves them short of 1, the last action takes the rest.
template <int N>
__device__ int draw(Row<N> chances, unsigned bits) {
    float dart = uniform(bits);
    int action = 0;
#pragma unroll
    for (int a = 0; a < N; a++) {
        if (chances[a] > 0 && dart >= 0) action = a;
        dart -= chances[a];
    }
    return action;
}
