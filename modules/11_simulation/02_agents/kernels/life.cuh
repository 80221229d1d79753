// The rest of a step, once the agents have sensed each other. Each kernel needs the last one finished for all agents.
//
// Launch: a thread for each agent that there is room for; `regrow` a thread for each cell.
#pragma once

#include "philox.cuh"
#include "warp.cuh"
#include "world.cuh"

constexpr int LIFESPAN = 200, ENERGY_TO_BREED = 400, CROWD = 4, STEPS_TO_RIPEN = 32, SLOWEST = 8;

// Keyed by the agent's number and the step, so no thread has a generator to keep.
__device__ uint4 luck(const World& world, int agent) { return philox(world.census->step << 32 | agent, world.seed); }

// A block adds up its own share first. Otherwise a million atomics would queue for one address.
__device__ void account(unsigned long long* total, unsigned long long amount) {
    amount = block_sum(amount);
    if (threadIdx.x == 0) atomicAdd(total, amount);
}

// Many agents may want one cell's food. The largest claim wins, whoever comes first: the strongest, and then the last.
__device__ unsigned long long claim(const Agent& agent, int number) {
    return (unsigned long long)agent.energy << 32 | number;
}

// Towards food, away from others, and a little at random. A faster pace costs more.
extern "C" __global__ void move(World world) {
    const int i = thread_number();
    int cost = 0;
    if (i < world.census->agents) {
        Agent agent = world.agents[i];
        const auto food = [&](int right, int down) {
            return world.food[world.cell_at(agent.x / CELL + right, agent.y / CELL + down)];
        };
        const auto stride = [&](int more_food, int push, unsigned bits) {
            const int wish = 8 * more_food + push / max(agent.neighbours, 1) + int(bits % 129) - 64;
            return min(max(wish, -agent.pace), agent.pace);
        };
        const uint4 bits = luck(world, i);
        const int dx = stride(food(1, 0) - food(-1, 0), world.pushes[i].x, bits.x);
        const int dy = stride(food(0, 1) - food(0, -1), world.pushes[i].y, bits.y), width = world.side * CELL;
        cost = min(6 + agent.pace * agent.pace / 8192, agent.energy);
        agent.x = (agent.x + dx + width) % width, agent.y = (agent.y + dy + width) % width;
        agent.energy -= cost, agent.age++;
        world.agents[i] = agent;
        atomicMax(&world.claims[world.cell_of(agent)], claim(agent, i));
    }
    account(&world.census->burned, cost);
}

// Only a cell's winner touches its food, so this needs no atomic.
extern "C" __global__ void eat(World world) {
    const int i = thread_number();
    bool lives = false, breeds = false;
    int lost = 0;
    if (i < world.census->agents) {
        Agent& agent = world.agents[i];
        const int cell = world.cell_of(agent);
        if (world.claims[cell] == claim(agent, i)) agent.energy += world.food[cell], world.food[cell] = 0;
        lives = agent.energy > 0 && agent.age < LIFESPAN;
        breeds = lives && agent.energy >= ENERGY_TO_BREED && agent.neighbours < CROWD;
        lost = lives ? 0 : agent.energy;
    }
    if (i < world.room) world.fates[i] = lives, world.fates[world.room + i] = breeds;
    account(&world.census->burned, lost);
}

// Compaction: the living keep their order and close up, and the children follow them while there is room.
extern "C" __global__ void pass_on(World world) {
    const int i = thread_number();
    if (i >= world.room || !world.fates[i]) return;
    Agent agent = world.agents[i];
    const unsigned childs_place = world.places[world.room + i] - 1;
    if (world.fates[world.room + i] && childs_place < world.room) {
        const int pace = min(max(agent.pace + int(luck(world, i).z % 33) - 16, SLOWEST), CELL), gift = agent.energy / 2;
        world.next_agents[childs_place] = {agent.x, agent.y, gift, 0, pace, 0};
        agent.energy -= gift;
    }
    world.next_agents[world.places[i] - 1] = agent;
}

extern "C" __global__ void regrow(World world) {
    const int cell = thread_number();
    int grown = 0;
    if (cell < world.side * world.side) {
        grown = min(world.growth[cell], STEPS_TO_RIPEN * world.growth[cell] - world.food[cell]);
        world.food[cell] += grown, world.claims[cell] = 0;
    }
    account(&world.census->grown, grown);
    if (cell == 0) world.census->agents = min(world.places[2 * world.room - 1], world.room), world.census->step++;
}
