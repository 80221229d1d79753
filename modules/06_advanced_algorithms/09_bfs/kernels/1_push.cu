// Top down: each vertex of this level marks its unseen neighbours.
//
// Launch: a thread for each vertex.

#include "search.cuh"

extern "C" __global__ void push(Graph graph, Step step) {
    const unsigned v = thread_index();
    if (v >= graph.vertices || step.levels[v] != step.level) return;
    for (unsigned edge = graph.out.offsets[v], end = graph.out.offsets[v + 1]; edge < end; ++edge) {
        const unsigned neighbour = graph.out.neighbours[edge];
        if (step.levels[neighbour] == UNSEEN) mark(step, neighbour);
    }
}
