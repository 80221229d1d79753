// A square of cells whose edges wrap round, with food on them, and agents that graze it.
//
// Everything is a whole number. Sums of those are the same in any order, so a run repeats exactly, on any device.
#pragma once

// The width of a cell, which is also how far an agent senses others.
constexpr int CELL = 256;

struct Agent {
    int x, y, energy, age;
    int pace;        // The furthest that it moves along an axis. A child inherits it, a little changed.
    int neighbours;  // As last sensed.
};

// The host never needs to know how many agents there are. It launches a thread for each that there is room for.
struct Census {
    unsigned long long agents, step;
    unsigned long long grown, burned;  // All food that has appeared, and all energy that has gone.
};

struct World {
    Census* census;
    Agent *agents, *next_agents;
    int2* pushes;  // For each agent, the sum of its offsets from its neighbours.
    const int* growth;
    int* food;
    unsigned long long* claims;
    unsigned* fates;         // For each agent, whether it lives; and then for each, whether it breeds.
    const unsigned* places;  // The running sum of those.
    unsigned long long seed;
    int side, room;

    __device__ int cell_at(int column, int row) const { return (row + side) % side * side + (column + side) % side; }
    __device__ int cell_of(const Agent& agent) const { return agent.y / CELL * side + agent.x / CELL; }
};

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

// What an agent senses of the others. It meets itself too, at no distance.
struct Senses {
    int neighbours = -1;
    int2 push{};

    __device__ void meet(int dx, int dy) {
        if (dx * dx + dy * dy < CELL * CELL) neighbours++, push.x += dx, push.y += dy;
    }

    __device__ void tell(const World& world, int agent) const {
        world.agents[agent].neighbours = neighbours, world.pushes[agent] = push;
    }
};
