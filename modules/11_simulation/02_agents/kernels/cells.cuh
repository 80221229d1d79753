// With the agents sorted by cell, all that one can sense lie in nine short runs of the list.
#pragma once

#include "life.cuh"

struct __align__(8) Spot {
    int x, y;
};

// Threads take the agents in sorted order too, so a warp's lanes read the same runs. Cell c's run is from starts[c] to
// starts[c + 1]. Launch: a thread for each agent that there is room for.
extern "C" __global__ void sense(World world, const Spot* spots, const int* names, const unsigned* starts) {
    const int i = thread_number();
    if (i >= world.census->agents) return;
    const Spot own = spots[i];
    Senses senses;
    for (int near = 0; near < 9; near++) {
        const int column = own.x / CELL + near % 3 - 1, row = own.y / CELL + near / 3 - 1,
                  cell = world.cell_at(column, row);
        // Measured from that cell's corner, places need no thought of the wrap.
        const int x = own.x - column * CELL, y = own.y - row * CELL;
        for (unsigned other = starts[cell]; other < starts[cell + 1]; other++) {
            const Spot spot = spots[other];
            senses.meet(x - unsigned(spot.x) % CELL, y - unsigned(spot.y) % CELL);
        }
    }
    senses.tell(world, names[i]);
}
