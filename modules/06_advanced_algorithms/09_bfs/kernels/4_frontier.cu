// New: each level leaves a list of the vertices that it found, so the next launches threads for those alone.
//
// Launch: a thread for each vertex of the frontier.

#include "search.cuh"

extern "C" __global__ void frontier(Graph graph, Step step) {
    if (thread_index() >= step.frontier_size) return;
    const unsigned v = step.frontier[thread_index()];
    for (unsigned edge = graph.out.offsets[v], end = graph.out.offsets[v + 1]; edge < end; ++edge) {
        const unsigned neighbour = graph.out.neighbours[edge];
        if (claim(step, neighbour)) step.next[atomicAdd(&step.found->vertices, 1)] = neighbour;
    }
}
