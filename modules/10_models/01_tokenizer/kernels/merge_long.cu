// Merges the pieces that are too long for the rungs: a sentence of Chinese, or a megabyte of one letter. To search all
// n pairs for each of n merges would take n^2 steps. So a warp keeps their ranks in a tournament tree, each of whose
// nodes is the least of 32 children: a million pairs make four levels, and a merge touches one node in each.
//
// Launch: any number of blocks of 256 threads.

#include "piece.cuh"

// The levels lie end to end, leaves first. The top one has at most 32 nodes.
struct Tree {
    unsigned* nodes;
    int leaves;

    __device__ int size(int level) const { return ((leaves - 1) >> 5 * level) + 1; }

    // This lane's one of a parent's children, which lie in the level that starts at `row`.
    __device__ unsigned child(const unsigned* row, int level, int parent) const {
        const int place = parent * WARP_SIZE + lane();
        return place < size(level) ? row[place] : NONE;
    }

    // Brings up to date all that lies above the leaves from `first` to `last`.
    __device__ void update(int first, int last) const {
        unsigned* row = nodes;
        for (int level = 0; size(level) > WARP_SIZE; row += size(level++)) {
            first /= WARP_SIZE, last /= WARP_SIZE;
            for (int parent = first; parent <= last; ++parent) {
                const unsigned least = warp_min(child(row, level, parent));
                if (lane() == 0) row[size(level) + parent] = least;
            }
            __syncwarp();  // The next level reads this one.
        }
    }

    // The least rank, and the leftmost leaf that has it.
    __device__ unsigned least(int& place) const {
        const unsigned* row = nodes;
        int level = 0;
        while (size(level) > WARP_SIZE) row += size(level++);
        const unsigned rank = warp_min(child(row, level, 0));
        for (place = 0; rank != NONE; row -= size(--level)) {
            place = place * WARP_SIZE + __ffs(__ballot_sync(ALL_LANES, child(row, level, place) == rank)) - 1;
            if (level == 0) break;
        }
        return rank;
    }
};

// Writes token(i) for each i below `count` to the front of `tokens`, leaving out NONE. Returns how many remain.
template <class Token>
__device__ int pack(unsigned* tokens, int count, Token token) {
    int packed = 0;
    for (int i = lane(); i - lane() < count; i += WARP_SIZE) {
        const unsigned own = i < count ? token(i) : NONE;
        const unsigned kept = __ballot_sync(ALL_LANES, own != NONE);
        if (own != NONE) tokens[packed + lanes_before(kept)] = own;
        packed += __popc(kept);
    }
    return packed;
}

// A token stays in the place of its first byte. At both of its ends, other_end holds the place of the other one, and
// that leads to its neighbours.
__device__ int merge_in_tree(const Tables& tables, const Job& job, Piece piece) {
    unsigned *tokens = job.tokens + piece.start, *other_end = job.other_ends + piece.start;
    const int count = pack(tokens, piece.length, [&](int i) { return tables.byte_tokens[job.text[piece.start + i]]; });
    if (count == 0) return 0;
    __syncwarp();  // Lanes read each other's tokens.

    // The levels above the leaves fit in an eighth more.
    const Tree tree{job.trees + piece.start + piece.start / 8, count};
    for (int i = lane(); i < count; i += WARP_SIZE) {
        other_end[i] = i;
        tree.nodes[i] = i + 1 < count ? rank_of(tables, tokens[i], tokens[i + 1]) : NONE;
    }
    __syncwarp();  // And each other's leaves.
    tree.update(0, count - 1);

    for (int remaining = count; remaining > 1; --remaining) {
        int left;
        const unsigned rank = tree.least(left);
        if (rank == NONE) break;
        const int right = other_end[left] + 1, after = other_end[right] + 1;
        const int before = left > 0 ? other_end[left - 1] : 0;
        const unsigned merged = tables.merged[rank];
        // Even lanes look up the new pair on the left, and odd lanes the one on the right.
        const bool looks_left = lane() % 2 == 0;
        unsigned new_rank = NONE;
        if (looks_left ? left > 0 : after < count) {
            new_rank = rank_of(tables, looks_left ? tokens[before] : merged, looks_left ? merged : tokens[after]);
        }
        __syncwarp();  // All have read what changes now.
        if (lane() == 0 && left > 0) tree.nodes[before] = new_rank;
        if (lane() == 1) {
            tree.nodes[left] = new_rank, tree.nodes[right] = NONE;
            tokens[left] = merged, tokens[right] = NONE;
            other_end[left] = after - 1, other_end[after - 1] = left;
        }
        __syncwarp();  // All see the change.
        tree.update(before, right);
    }
    return pack(tokens, count, [&](int i) { return tokens[i]; });
}

extern "C" __global__ void merge_long(Tables tables, Job job) {
    const int queued = job.long_pieces[0];
    for (int i = thread_in_grid() / WARP_SIZE; i < queued; i += threads_in_grid() / WARP_SIZE) {
        const Piece piece(job, job.long_pieces[1 + i]);
        const int count = merge_in_tree(tables, job, piece);
        if (lane() == 0) job.outcomes[piece.index] = SEVERAL + count;
    }
}
