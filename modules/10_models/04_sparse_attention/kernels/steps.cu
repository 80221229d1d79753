// The steps of the forward pass that every rung shares. None of them multiplies matrices.
//
// Launch: rows of blocks of 256 threads.

#include "layer.cuh"

// Pools 32 keys or values into one. When decoding, only the one that the new token completes is missing, if any.
//
// Launch: a thread for each 8 elements of `compressed`; when decoding, as if it had room for one key.
extern "C" __global__ void compress(Layer layer) {
    size_t number = thread_number();
    const int d = take_digit(number, PACKS) * PACK, index = take_digit(number, GROUPS);
    int key = take_digit(number, layer.positions ? 1 : layer.compressed_room());
    const Group group{take_digit(number, layer.batch), index};
    if (number >= 2) return;
    const int side = number, tokens = layer.position(group, layer.queries - 1) + 1;
    if (layer.positions) key = tokens / STRIDE - 2;
    if (key < 0 || key >= compressed_by(tokens) || (layer.positions && tokens % STRIDE != 0)) return;

    const Rows<const Float> from = layer.part(side ? layer.kv[1] : layer.kv[0], COMPRESSED, layer.tokens, group);
    float sums[PACK] = {};
#pragma unroll
    for (int i = 0; i < POOLED; i++) {
        float values[PACK], weights[PACK];
        load_pack(values, from[key * STRIDE + i] + d);
        load_pack(weights, layer.pooling + (side * POOLED + i) * SIZE + d);
        for (int e = 0; e < PACK; e++) sums[e] += weights[e] * values[e];
    }
    store_pack(layer.part(layer.compressed, side, layer.compressed_room(), group)[key] + d, sums);
}

// Top-k selection. Lane i ends up holding pick i, so there are 32 picks at most.
//
// Launch: a warp for each group of each query of the slab.
extern "C" __global__ void pick_blocks(Layer layer, Slab slab) {
    size_t number = thread_number();
    const int lane = take_digit(number, WARP_SIZE), query = slab.first + take_digit(number, slab.count);
    if (number >= layer.batch * GROUPS) return;
    const Group group = layer.group(number);
    const int own = layer.position(group, query) / BLOCK, last = layer.last_candidate(group, query);
    int* blocks = layer.blocks_of(group, query);
    if (last == 0) {
        if (lane < layer.picks) blocks[lane] = lane <= own ? lane : -1;
        return;
    }

    // Positive floats sort as their bits do. With the block's number below those bits no two ranks are equal, and of
    // two equally important blocks the newer wins.
    const float* importance = slab.of(layer, group, query);
    auto best_under = [&](unsigned long long ceiling, int first, int step) {
        unsigned long long best = 0;
#pragma unroll 8
        for (int block = first; block <= last; block += step) {
            const unsigned long long rank = 1ull * __float_as_uint(importance[block]) << 32 | unsigned(block);
            if (rank < ceiling) best = max(best, rank);
        }
        return best;
    };

    // A tournament. Each lane enters the best of every 32nd block, and the whole warp finds each winner's successor.
    unsigned long long entrant = best_under(~0ull, 1 + lane, WARP_SIZE);
    int mine = lane == 0 ? 0 : own + 1 - lane;
    for (int pick = FORCED; pick < layer.picks; pick++) {
        const unsigned long long winner = warp_max(entrant);
        const int first = 1 + (int(winner) - 1) % WARP_SIZE;
        const unsigned long long next = warp_max(best_under(winner, first + lane * WARP_SIZE, WARP_SIZE * WARP_SIZE));
        if (entrant == winner) entrant = next;
        if (lane == pick) mine = int(winner);
    }

    int lower = 0;
    for (int pick = 0; pick < layer.picks; pick++) lower += __shfl_sync(ALL_LANES, mine, pick) < mine;
    if (lane < layer.picks) blocks[lower] = mine;
}

// out = the sum of each branch's output times its gate.
//
// Launch: a thread for each 8 elements of `out`.
extern "C" __global__ void mix_branches(Layer layer, Float* out) {
    size_t row = thread_number();
    const int d = take_digit(row, PACKS) * PACK;
    if (row >= layer.rows()) return;
    float sums[PACK] = {};
#pragma unroll
    for (int branch = 0; branch < BRANCHES; branch++) {
        float values[PACK];
        load_pack(values, layer.outs + layer.in_branch(branch, row) * SIZE + d);
        for (int e = 0; e < PACK; e++) sums[e] += layer.gates[row * BRANCHES + branch] * values[e];
    }
    store_pack(out + row * SIZE + d, sums);
}
