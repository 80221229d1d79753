// The three things that a thread does alone: sort a few items, find its place in a merge, and merge a few items.
//
// The host defines THREADS, and RUN, the items of one thread. RUN is odd, so that in shared memory the threads' runs
// start in different banks. Only `before` knows what an item is: change these lines to sort anything else.
#pragma once

#if defined(FLOATS)
using Item = float;
// NumPy's order: NaN comes last, and the two zeros are equal.
__device__ __forceinline__ bool before(Item a, Item b) { return a < b || (b != b && a == a); }
#elif defined(PAIRS)
using Item = uint2;  // A key and a value.
__device__ __forceinline__ bool before(Item a, Item b) { return a.x < b.x; }
#else
using Item = unsigned;
__device__ __forceinline__ bool before(Item a, Item b) { return a < b; }
#endif

constexpr int TILE = THREADS * RUN;

// Two sorted runs that lie side by side: A from `start` up to `middle`, and B from there up to `end`.
struct Runs {
    int start, middle, end;
};

// Of n items in sorted runs of `width`, the two runs that are merged to make place i.
__device__ __forceinline__ Runs runs_around(unsigned i, unsigned width, unsigned n) {
    const unsigned start = i - i % (2 * width);
    return {int(min(start, n)), int(min(start + width, n)), int(min(start + 2 * width, n))};
}

// The co-rank of k: how many of the first k merged items come from A. Ties go to A, which makes the sort stable.
__device__ __forceinline__ int co_rank_of(int k, const Item* items, Runs runs) {
    int low = max(0, k - (runs.end - runs.middle)), high = min(k, runs.middle - runs.start);
    while (low < high) {
        const int from_a = (low + high) / 2;
        // If the last item taken from B does not come before the next of A, then too few were taken from A.
        if (before(items[runs.middle + k - from_a - 1], items[runs.start + from_a])) {
            high = from_a;
        } else {
            low = from_a + 1;
        }
    }
    return low;
}

// Makes the merged items from place `first` on. Those past the runs' end mean nothing.
__device__ __forceinline__ void merge_from(int first, const Item* items, Runs runs, Item (&merged)[RUN]) {
    const int k = min(first, runs.end) - runs.start, from_a = co_rank_of(k, items, runs);
    int a = runs.start + from_a, b = runs.middle + k - from_a;
    // An index past the end reads the last item, which is then never chosen.
    const auto item = [&](int i) { return items[min(i, runs.end - 1)]; };
    Item next_a = item(a), next_b = item(b);
#pragma unroll
    for (int i = 0; i < RUN; ++i) {
        // Lanes choose differently, so these are selections and not branches.
        const bool take_b = b < runs.end && (a >= runs.middle || before(next_b, next_a));
        merged[i] = take_b ? next_b : next_a;
        a += !take_b;
        b += take_b;
        const Item next = item(take_b ? b : a);
        next_a = take_b ? next_a : next;
        next_b = take_b ? next : next_b;
    }
}

// Sorts the first `count` items by swapping neighbours, which is stable. The indices are fixed, so it uses registers.
__device__ __forceinline__ void sort_run(Item (&run)[RUN], int count) {
#pragma unroll
    for (int round = 0; round < RUN; ++round) {
#pragma unroll
        for (int i = round % 2; i + 1 < RUN; i += 2) {
            const Item left = run[i], right = run[i + 1];
            const bool swap = i + 1 < count && before(right, left);
            run[i] = swap ? right : left;
            run[i + 1] = swap ? left : right;
        }
    }
}

// These two move the first `count` items of a run, or all of it.
__device__ __forceinline__ void load_run(Item (&run)[RUN], const Item* from, int count) {
#pragma unroll
    for (int i = 0; i < RUN; ++i) run[i] = i < count ? from[i] : Item{};
}

__device__ __forceinline__ void store_run(const Item (&run)[RUN], Item* to, int count) {
#pragma unroll
    for (int i = 0; i < RUN; ++i) {
        if (i < count) to[i] = run[i];
    }
}
