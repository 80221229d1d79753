// One table for all the agents. Beside each value is the count of the updates that it has kept, in the same word.
#pragma once

#include "agent.cuh"

union Entry {
    unsigned long long word;
    struct {
        float value;
        unsigned updates;
    };

    __device__ Entry nudged(float target, float rate) const {
        Entry next;
        next.value = value + rate * (target - value), next.updates = updates + 1;
        return next;
    }
};

struct OneTable {
    unsigned long long* words;
    int states;

    __device__ unsigned long long* at(int table, int state, int action) {
        return words + (table * states + state) * ACTIONS + action;
    }

    // A relaxed load goes to L2, and may meet another thread's store without that being undefined.
    __device__ static Entry load(const unsigned long long* from) {
        Entry entry;
        asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(entry.word) : "l"(from) : "memory");
        return entry;
    }

    __device__ float get(int table, int state, int action) { return load(at(table, state, action)).value; }
};
