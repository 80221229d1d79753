// New: the device goes from level to level by itself. A road network has thousands of small levels, and a trip to the
// host for each costs far more than its work. Here a level costs a barrier: the grid's, or while the frontier is small
// only one block's.
//
// Launch: once, cooperatively, with blocks of THREADS threads. `step.next` starts with the source, and gets every
// vertex in the order of its finding. `step.found` points to three Turns of zeros.

#include <cooperative_groups.h>

#include "search.cuh"
#include "warp.cuh"

// A frontier of up to SMALL vertices is one block's work. A vertex with over WARP_SIZE edges is a whole warp's.
constexpr int THREADS = 1024, SMALL = 2 * THREADS, AT_ONCE = 4;

// A part of the queue, and the level of its vertices.
struct Frontier {
    unsigned begin, end;
    int level;
};

// What came of the time between two of the grid's barriers: how many levels and vertices were passed over on the way to
// the next frontier, and that frontier's size. One is being read, one written and one cleared.
struct Turn {
    unsigned levels, passed, found;
};

// Follows up to AT_ONCE edges, `apart` from each other. Their loads and their atomics are in flight together.
__device__ __forceinline__ void follow(const Graph& graph, const Step& step, Frontier at, unsigned* found,
                                       unsigned edge, unsigned end, unsigned apart) {
    unsigned heads[AT_ONCE];
    int before[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++) heads[i] = edge + i * apart < end ? graph.out.neighbours[edge + i * apart] : 0;
    for (int i = 0; i < AT_ONCE; i++)
        before[i] =
            edge + i * apart < end ? atomicCAS(const_cast<int*>(step.levels + heads[i]), UNSEEN, at.level + 1) : 0;
    for (int i = 0; i < AT_ONCE; i++) {
        if (before[i] == UNSEEN) step.next[at.end + atomicAdd(found, 1)] = heads[i];
    }
}

// One level, by this many threads in whole warps.
__device__ __forceinline__ void expand(const Graph& graph, const Step& step, Frontier at, unsigned* found,
                                       unsigned thread, unsigned threads) {
    const unsigned lane = thread % WARP_SIZE;
    for (unsigned first = at.begin + thread - lane; first < at.end; first += threads) {
        unsigned start = 0, end = 0;
        if (first + lane < at.end) {
            const unsigned v = step.next[first + lane];
            start = graph.out.offsets[v], end = graph.out.offsets[v + 1];
        }
        const bool is_hub = end - start > WARP_SIZE;
        for (unsigned edge = start; !is_hub && edge < end; edge += AT_ONCE)
            follow(graph, step, at, found, edge, end, 1);
        for (unsigned hubs = __ballot_sync(ALL_LANES, is_hub); hubs; hubs &= hubs - 1) {
            const unsigned its_start = __shfl_sync(ALL_LANES, start, __ffs(hubs) - 1);
            const unsigned its_end = __shfl_sync(ALL_LANES, end, __ffs(hubs) - 1);
            for (unsigned edge = its_start + lane; edge < its_end; edge += AT_ONCE * WARP_SIZE)
                follow(graph, step, at, found, edge, its_end, WARP_SIZE);
        }
    }
}

// One block takes levels for as long as they are small.
__device__ __forceinline__ Turn go_alone(const Graph& graph, const Step& step, const Frontier start) {
    __shared__ unsigned found;
    Frontier at = start;
    do {
        if (threadIdx.x == 0) found = 0;
        __syncthreads();  // The count is clear.
        expand(graph, step, at, &found, threadIdx.x, THREADS);
        __syncthreads();  // The next frontier is whole.
        at = {at.end, at.end + found, at.level + 1};
        __syncthreads();  // Everyone has read the count.
    } while (at.begin < at.end && at.end - at.begin <= SMALL);
    return {unsigned(at.level - start.level - 1), at.begin - start.end, at.end - at.begin};
}

extern "C" __global__ void __launch_bounds__(THREADS) on_device(Graph graph, Step step) {
    Turn* const turns = reinterpret_cast<Turn*>(step.found);
    Frontier at = {0, 1, 0};
    for (int now = 0; at.begin < at.end; now = (now + 1) % 3) {
        if (thread_index() == 0) turns[(now + 1) % 3] = {};
        if (at.end - at.begin > SMALL) {
            // Warps are dealt out round the blocks, so that a frontier of any size has every multiprocessor.
            const unsigned warp = threadIdx.x / WARP_SIZE * gridDim.x + blockIdx.x;
            expand(graph, step, at, &turns[now].found, warp * WARP_SIZE + threadIdx.x % WARP_SIZE, gridDim.x * THREADS);
        } else if (blockIdx.x == 0) {
            const Turn turn = go_alone(graph, step, at);
            if (threadIdx.x == 0) turns[now] = turn;
        }
        cooperative_groups::this_grid().sync();
        const auto [levels, passed, found] = turns[now];
        at = {at.end + passed, at.end + passed + found, at.level + 1 + int(levels)};
    }
}
