// What every rung is given. A launch finds the vertices at distance `level + 1` from the source, and the host launches
// again until one finds nothing.
#pragma once

constexpr int UNSEEN = -1;

// The neighbours of v are those from offsets[v] up to offsets[v + 1].
struct Adjacency {
    const unsigned* offsets;
    const unsigned* neighbours;
};

struct Graph {
    Adjacency out, in;
    const unsigned* tails;  // Where each edge of `out` starts.
    unsigned vertices, edges;
};

// What a level has found. The host zeroes it before the launch, and reads it afterwards.
struct Found {
    unsigned vertices;  // The first three rungs only say whether there are any.
    unsigned edges;     // Those that leave them. Only `direction_optimizing` counts these.
};

struct Step {
    // Volatile, because threads read levels that others are writing. Either value will do: neither UNSEEN nor
    // `level + 1` is `level`, and a vertex that seems unseen is at worst marked or claimed once more.
    volatile int* levels;
    Found* found;
    const unsigned* frontier;  // The vertices at `level`, for the rungs that keep a list.
    unsigned* next;
    unsigned frontier_size;
    int level;
};

__device__ __forceinline__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Puts v in the next level. Any number of threads may do so.
__device__ __forceinline__ void mark(const Step& step, unsigned v) {
    step.levels[v] = step.level + 1;
    static_cast<volatile Found*>(step.found)->vertices = 1;
}

// Puts v in the next level if it is unseen, and is true for just one thread. Looking first spares most of the atomics.
__device__ __forceinline__ bool claim(const Step& step, unsigned v) {
    return step.levels[v] == UNSEEN && atomicCAS(const_cast<int*>(step.levels + v), UNSEEN, step.level + 1) == UNSEEN;
}

// Whether v is unseen, and an edge leads to it from this level. One such edge is enough.
__device__ __forceinline__ bool is_next(const Graph& graph, const Step& step, unsigned v) {
    if (v >= graph.vertices || step.levels[v] != UNSEEN) return false;
    for (unsigned edge = graph.in.offsets[v], end = graph.in.offsets[v + 1]; edge < end; ++edge) {
        if (step.levels[graph.in.neighbours[edge]] == step.level) return true;
    }
    return false;
}
