// Each thread makes RUN neighbouring items of a merge's output. A binary search tells it where in the two inputs those
// begin, so all threads have equal work and none waits for another.
//
// Launch: `sort_runs`, and then `co_rank` with a width of RUN, 2 RUN, 4 RUN, and so on, each with a thread for each RUN
// items.

#include "merge.cuh"

extern "C" __global__ void sort_runs(const Item* from, Item* to, int n) {
    const int first = (blockIdx.x * THREADS + threadIdx.x) * RUN;
    if (first >= n) return;
    Item run[RUN];
    load_run(run, from + first, n - first);
    sort_run(run, n - first);
    store_run(run, to + first, n - first);
}

extern "C" __global__ void co_rank(const Item* from, Item* to, int n, int width) {
    const int first = (blockIdx.x * THREADS + threadIdx.x) * RUN;
    if (first >= n) return;
    Item run[RUN];
    merge_from(first, from, runs_around(first, width, n), run);
    store_run(run, to + first, n - first);
}
