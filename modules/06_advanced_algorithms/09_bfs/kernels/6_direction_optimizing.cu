// New: push while the frontier has few edges, and pull while it has many. The host chooses, so each level also counts
// the edges that leave what it found. And as the frontier is small whenever it pushes, a vertex can have many threads.
//
// Launch: `direction_optimizing` with `team` threads for each vertex of the frontier, or `pull` with a thread for each
// vertex of the graph.

#include "block_frontier.cuh"
#include "warp.cuh"

__device__ __forceinline__ unsigned degree(const Graph& graph, unsigned v) {
    return graph.out.offsets[v + 1] - graph.out.offsets[v];
}

__device__ __forceinline__ void count_edges(const Step& step, unsigned edges) {
    edges = block_sum(edges);
    if (threadIdx.x == 0 && edges > 0) atomicAdd(&step.found->edges, edges);
}

extern "C" __global__ void direction_optimizing(Graph graph, Step step, unsigned team) {
    __shared__ BlockFrontier found;
    found.open();
    unsigned edges = 0;
    if (thread_index() / team < step.frontier_size) {
        const unsigned v = step.frontier[thread_index() / team], end = graph.out.offsets[v + 1];
        for (unsigned edge = graph.out.offsets[v] + thread_index() % team; edge < end; edge += team) {
            const unsigned neighbour = graph.out.neighbours[edge];
            if (!claim(step, neighbour)) continue;
            found.add(step, neighbour);
            edges += degree(graph, neighbour);
        }
    }
    found.close(step);
    count_edges(step, edges);
}

extern "C" __global__ void pull(Graph graph, Step step) {
    __shared__ BlockFrontier found;
    found.open();
    const unsigned v = thread_index();
    const bool joins = is_next(graph, step, v);
    if (joins) {
        step.levels[v] = step.level + 1;
        found.add(step, v);  // The next level may push again, and would need the list.
    }
    found.close(step);
    count_edges(step, joins ? degree(graph, v) : 0);
}
