// The library sorts the agents by the number of their cell. A binary search then finds where each cell's run starts.

#include "cells.cuh"

// Empty places get a cell past the last. Launch: a thread for each agent that there is room for.
extern "C" __global__ void radix_sort(World world, unsigned* cells, int* names) {
    const int i = thread_number();
    if (i >= world.room) return;
    cells[i] = i < world.census->agents ? world.cell_of(world.agents[i]) : world.side * world.side;
    names[i] = i;
}

// Launch: the same.
extern "C" __global__ void gather(World world, const int* names, Spot* spots) {
    const int i = thread_number();
    if (i < world.census->agents) spots[i] = {world.agents[names[i]].x, world.agents[names[i]].y};
}

// Launch: a thread for each cell, and one more.
extern "C" __global__ void find_starts(World world, const unsigned* sorted_cells, unsigned* starts) {
    const int cell = thread_number();
    if (cell > world.side * world.side) return;
    int low = 0, high = world.room;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (sorted_cells[middle] < cell) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    starts[cell] = low;
}
