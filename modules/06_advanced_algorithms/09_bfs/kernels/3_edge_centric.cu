// New: no thread has a loop, so a vertex with many edges holds nobody up. But every level looks at every edge.
//
// Launch: a thread for each edge.

#include "search.cuh"

extern "C" __global__ void edge_centric(Graph graph, Step step) {
    const unsigned edge = thread_index();
    if (edge >= graph.edges || step.levels[graph.tails[edge]] != step.level) return;
    const unsigned head = graph.out.neighbours[edge];
    if (step.levels[head] == UNSEEN) mark(step, head);
}
