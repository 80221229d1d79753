// New: a block gathers what it finds in shared memory, so that the threads do not all queue at one global counter.
//
// Launch: a thread for each vertex of the frontier.

#include "block_frontier.cuh"

extern "C" __global__ void privatized(Graph graph, Step step) {
    __shared__ BlockFrontier found;
    found.open();
    if (thread_index() < step.frontier_size) {
        const unsigned v = step.frontier[thread_index()];
        for (unsigned edge = graph.out.offsets[v], end = graph.out.offsets[v + 1]; edge < end; ++edge) {
            const unsigned neighbour = graph.out.neighbours[edge];
            if (claim(step, neighbour)) found.add(step, neighbour);
        }
    }
    found.close(step);
}
