// Each agent looks at every other. That is right, and hopeless: a million agents make 10^12 pairs, nearly all far
// apart.
//
// Launch: a thread for each agent that there is room for.

#include "life.cuh"

extern "C" __global__ void all_pairs(World world) {
    const int i = thread_number(), count = world.census->agents, width = world.side * CELL;
    if (i >= count) return;
    // The short way round, and no longer than matters, so that its square fits an int.
    const auto offset = [&](int to, int from) {
        return min(max((to - from + width * 3 / 2) % width - width / 2, -CELL), CELL);
    };
    const int x = world.agents[i].x, y = world.agents[i].y;
    Senses senses;
    for (int other = 0; other < count; other++)
        senses.meet(offset(x, world.agents[other].x), offset(y, world.agents[other].y));
    senses.tell(world, i);
}
