// The order within a cell does not matter, since an agent only adds up what it senses. So one pass of a counting sort
// will do. An atomic counts each cell's agents and hands each a ticket; the library's scan turns the counts into the
// runs' starts.
//
// Launch: a thread for each agent that there is room for. The counts start as zeros.

#include "cells.cuh"

extern "C" __global__ void counting_sort(World world, unsigned* counts, int* tickets) {
    const int i = thread_number();
    if (i < world.census->agents) tickets[i] = atomicAdd(&counts[world.cell_of(world.agents[i])], 1);
}

extern "C" __global__ void scatter(World world, const unsigned* starts, const int* tickets, Spot* spots, int* names) {
    const int i = thread_number();
    if (i >= world.census->agents) return;
    const Agent& agent = world.agents[i];
    const unsigned place = starts[world.cell_of(agent)] + tickets[i];
    spots[place] = {agent.x, agent.y}, names[place] = i;
}
