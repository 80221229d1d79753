// The definition. A thread takes one head of one token through its keys, one at a time, with an online softmax.
//
// Launch: rows of blocks of 256 threads.

#include "layer.cuh"

// Launch: a thread for each row.
extern "C" __global__ void naive(Layer layer, int branch) {
    const size_t row = thread_number();
    if (row >= layer.rows()) return;
    const auto [group, query] = Row(layer, row);
    const Rows<const Float> k = layer.keys(0, branch, group), v = layer.keys(1, branch, group);
    const Seen seen = layer.seen(branch, group, query);

    OnlineSoftmax softmax;
    float sums[SIZE] = {};
    for (int i = 0; i < seen.count; i++) {
        const float exponent = dot(layer.q + row * SIZE, k[seen[i]]) * layer.scale * LOG2_E;
        const float shrink = softmax.rise_to(exponent), weight = fast_exp2(exponent - softmax.base());
        softmax.sum += weight;
        const Float* value = v[seen[i]];
        for (int d = 0; d < SIZE; d++) sums[d] = sums[d] * shrink + weight * to_float(value[d]);
    }
    const size_t place = layer.in_branch(branch, row);
    for (int d = 0; d < SIZE; d++) layer.outs[place * SIZE + d] = from_float<Float>(sums[d] * softmax.normaliser());
    layer.bases[place] = softmax.top + log2f(softmax.sum);
}

// The compressed branch's weights were never saved, so they are made again from each row's base.
//
// Launch: a thread for each block of each group of each query of the slab.
extern "C" __global__ void score_blocks(Layer layer, Slab slab) {
    size_t number = thread_number();
    const int block = 1 + take_digit(number, layer.block_room()), query = slab.first + take_digit(number, slab.count);
    if (number >= layer.batch * GROUPS) return;
    const Group group = layer.group(number);
    if (block > layer.last_candidate(group, query)) return;

    const Rows<const Float> k = layer.keys(0, COMPRESSED, group);
    float importance = 0;
    for (int member = 0; member < GROUP; member++) {
        const size_t row = layer.row(group, query, member);
        for (int i = -1; i < KEYS_IN_BLOCK; i++) {
            const float exponent = dot(layer.q + row * SIZE, k[block * KEYS_IN_BLOCK + i]) * layer.scale * LOG2_E;
            const int overlap = i == -1 || i == KEYS_IN_BLOCK - 1 ? 1 : 2;
            importance += overlap * fast_exp2(exponent - layer.bases[layer.in_branch(COMPRESSED, row)]);
        }
    }
    slab.of(layer, group, query)[block] = importance;
}
