// The definition. A warp takes one head of one token through its keys, one at a time, with an online softmax. The
// heads of a group all read the same keys, and each reads them for itself.
//
// Launch: rows of blocks of 256 threads.

#include "warp_row.cuh"

// Launch: a warp for each row.
extern "C" __global__ void naive(Layer layer, int branch) {
    const size_t row = thread_number() / WARP_SIZE;
    if (row >= layer.rows()) return;
    const auto [group, query] = Row(layer, row);
    const Rows<const Float> k = layer.keys(0, branch, group), v = layer.keys(1, branch, group);
    const Seen seen = layer.seen(branch, group, query);

    const WarpRow q(layer.q + row * SIZE);
    OnlineSoftmax softmax;
    WarpRow sums;
    for (int i = 0; i < seen.count; i++) {
        const float exponent = q.dot(k[seen[i]]) * layer.scale * LOG2_E;
        const float shrink = softmax.rise_to(exponent), weight = fast_exp2(exponent - softmax.base());
        softmax.sum += weight;
        const WarpRow value(v[seen[i]]);
        WarpRow::for_each([&](int e, int) { sums.items[e] = sums.items[e] * shrink + weight * value.items[e]; });
    }
    sums.store(layer.outs + layer.in_branch(branch, row) * SIZE, softmax.normaliser());
    if (threadIdx.x % WARP_SIZE == 0) layer.bases[layer.in_branch(branch, row)] = softmax.log_sum_exp() * LOG2_E;
}

// The compressed branch's weights were never saved, so they are made again from each row's base.
//
// Launch: a warp for each block of each group of each query of the slab.
extern "C" __global__ void score_blocks(Layer layer, Slab slab) {
    size_t number = thread_number() / WARP_SIZE;
    const int block = 1 + take_digit(number, layer.block_room()), query = slab.first + take_digit(number, slab.count);
    if (number >= layer.batch * layer.groups) return;
    const Group group = layer.group(number);
    if (block > layer.last_candidate(group, query)) return;

    const Rows<const Float> k = layer.keys(0, COMPRESSED, group);
    float importance = 0;
    for (int member = 0; member < GROUP; member++) {
        const size_t row = layer.row(group, query, member);
        const WarpRow q(layer.q + row * SIZE);
        for (int i = -1; i < KEYS_IN_BLOCK; i++) {
            const float exponent = q.dot(k[block * KEYS_IN_BLOCK + i]) * layer.scale * LOG2_E;
            const int overlap = i == -1 || i == KEYS_IN_BLOCK - 1 ? 1 : 2;
            importance += overlap * fast_exp2(exponent - layer.bases[layer.in_branch(COMPRESSED, row)]);
        }
    }
    if (threadIdx.x % WARP_SIZE == 0) slab.of(layer, group, query)[block] = importance;
}
