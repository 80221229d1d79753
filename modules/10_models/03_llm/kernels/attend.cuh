// One query's attention to a range of the cache, with an online softmax.
//
// A team of lanes takes one key at a time, and each lane four of its elements. Every team ends with a Part. Parts are
// merged: first a block's teams, and then, if the cache is long, the blocks that have split it.
#pragma once

#include "exp_sum.cuh"
#include "floats.cuh"
#include "warp.cuh"

constexpr int TEAM = HEAD <= 32 ? 8 : HEAD <= 64 ? 16 : 32, TEAMS = ATTEND_THREADS / TEAM;
// The keys that a team loads at once, so that it waits for memory once for them all.
constexpr int BATCH = 5;

// Some keys' values, each weighted by exp(score - max), and the sum of those weights.
struct Part {
    float max, sum, values[HEAD];
};

struct Merged {
    float max, sum, value;
};

// One column of several parts together. The others are rescaled to the largest max.
__device__ __forceinline__ Merged merge(const Part* parts, int count, int column) {
    Merged all{parts[0].max, 0, 0};
#pragma unroll 16
    for (int i = 1; i < count; i++) all.max = fmaxf(all.max, parts[i].max);
#pragma unroll 16
    for (int i = 0; i < count; i++) {
        const float factor = quick_exp(parts[i].max - all.max);
        all.sum += factor * parts[i].sum;
        all.value += factor * parts[i].values[column];
    }
    return all;
}

// Writes this team's part of the keys from `begin` to `end`.
__device__ __forceinline__ void attend_to(const float* query, const float* keys, const float* values, int begin,
                                          int end, Part* parts) {
    const int team = threadIdx.x / TEAM, column = threadIdx.x % TEAM * 4;
    const bool has_columns = column < HEAD;
    float q[4] = {}, mixed[4] = {};
    if (has_columns) load_pack(q, query + column);
    ExpSum so_far;

    for (int first = begin; first < end; first += BATCH * TEAMS) {
        float k[BATCH][4] = {}, v[BATCH][4] = {}, scores[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            const int key = first + i * TEAMS + team;
            if (key < end && has_columns) {
                load_pack(k[i], keys + size_t(key) * HEAD + column);
                load_pack(v[i], values + size_t(key) * HEAD + column);
            }
        }
        const float old_max = so_far.max;
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            float dot = q[0] * k[i][0] + q[1] * k[i][1] + q[2] * k[i][2] + q[3] * k[i][3];
#pragma unroll
            for (int distance = TEAM / 2; distance > 0; distance /= 2) dot += __shfl_xor_sync(ALL_LANES, dot, distance);
            scores[i] = first + i * TEAMS + team < end ? dot * rsqrtf(HEAD) : __int_as_float(0xff800000);
            so_far.max = fmaxf(so_far.max, scores[i]);
        }
        const float rescale = quick_exp(old_max - so_far.max);
        so_far.sum *= rescale;
        for (float& element : mixed) element *= rescale;
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            const float weight = quick_exp(scores[i] - so_far.max);
            so_far.sum += weight;
            for (int j = 0; j < 4; j++) mixed[j] += weight * v[i][j];
        }
    }

    if (column == 0) parts[team].max = so_far.max, parts[team].sum = so_far.sum;
    if (has_columns) {
        for (int j = 0; j < 4; j++) parts[team].values[column + j] = mixed[j];
    }
}
