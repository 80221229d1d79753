// New: bottom up. Each unseen vertex looks for a neighbour in this level, and stops at the first.
//
// Launch: a thread for each vertex.

#include "search.cuh"

extern "C" __global__ void pull(Graph graph, Step step) {
    const unsigned v = thread_index();
    if (is_next(graph, step, v)) mark(step, v);
}
