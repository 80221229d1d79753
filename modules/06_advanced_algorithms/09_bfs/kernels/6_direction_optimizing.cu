// New: push while the frontier has few edges, and pull while it has many. To let the host choose, each level counts the
// edges that leave what it found. That numbers those edges too, so a push can have a thread for each, hubs or no hubs.
//
// Launch: `direction_optimizing` with a thread for each of the frontier's edges, or `pull` with a thread for each
// vertex. Entry `graph.vertices + i` of a frontier is the number of the first edge of its vertex i.

#include "prefix.cuh"
#include "search.cuh"

// Adds v to the next frontier, if `joins`. Every thread of the block must make the call.
__device__ __forceinline__ void append(const Graph& graph, const Step& step, bool joins, unsigned v) {
    __shared__ unsigned long long before_block;
    const unsigned vertices_before = block_exclusive_sum(joins);
    const unsigned vertices = __syncthreads_count(joins);  // As a barrier, it also separates the two sums.
    if (vertices == 0) return;
    const unsigned degree = joins ? graph.out.offsets[v + 1] - graph.out.offsets[v] : 0;
    const unsigned edges_before = block_exclusive_sum(degree);
    if (threadIdx.x == blockDim.x - 1) {
        // One atomic moves both counts, so that blocks get their vertices and their edges in the same order.
        const unsigned long long edges = edges_before + degree;
        before_block = atomicAdd(reinterpret_cast<unsigned long long*>(step.found), edges << 32 | vertices);
    }
    __syncthreads();  // The block's place is known.
    if (!joins) return;
    const unsigned place = unsigned(before_block) + vertices_before;
    step.next[place] = v;
    step.next[graph.vertices + place] = (before_block >> 32) + edges_before;
}

extern "C" __global__ void direction_optimizing(Graph graph, Step step, unsigned frontier_edges) {
    const unsigned edge = thread_index(), *first_edges = step.frontier + graph.vertices;
    unsigned neighbour = 0;
    if (edge < frontier_edges) {
        // The edge belongs to the last vertex whose edges start at or before it.
        unsigned low = 0, high = step.frontier_size;
        while (high - low > 1) {
            const unsigned middle = (low + high) / 2;
            (first_edges[middle] <= edge ? low : high) = middle;
        }
        neighbour = graph.out.neighbours[graph.out.offsets[step.frontier[low]] + edge - first_edges[low]];
    }
    append(graph, step, edge < frontier_edges && claim(step, neighbour), neighbour);
}

extern "C" __global__ void pull(Graph graph, Step step) {
    const unsigned v = thread_index();
    const bool joins = is_next(graph, step, v);
    if (joins) step.levels[v] = step.level + 1;
    append(graph, step, joins, v);  // The next level may push again, and would need the list.
}
