// A block's own part of the next frontier, in shared memory. Every thread must call `open` and `close`.
#pragma once

#include "search.cuh"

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
