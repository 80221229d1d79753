// New: a block gathers what it finds in shared memory, so that the threads do not all queue at one global counter.
//
// Launch: a thread for each vertex of the frontier.

#include "search.cuh"

// A block's own part of the next frontier, in shared memory. Every thread must call `open` and `close`.
struct BlockFrontier {
    static constexpr unsigned CAPACITY = 2048;
    unsigned vertices[CAPACITY], size, start;

    __device__ void open() {
        if (threadIdx.x == 0) size = 0;
        __syncthreads();  // The list is empty.
    }

    __device__ void add(const Step& step, unsigned v) {
        const unsigned place = atomicAdd(&size, 1);
        if (place < CAPACITY) {
            vertices[place] = v;
        } else {
            step.next[atomicAdd(&step.found->vertices, 1)] = v;
        }
    }

    // One global atomic makes room for the whole list, and the copy is coalesced.
    __device__ void close(const Step& step) {
        __syncthreads();  // Every thread has added its vertices.
        const unsigned count = min(size, CAPACITY);
        if (threadIdx.x == 0 && count > 0) start = atomicAdd(&step.found->vertices, count);
        __syncthreads();  // The list's place is known.
        for (unsigned i = threadIdx.x; i < count; i += blockDim.x) step.next[start + i] = vertices[i];
    }
};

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
