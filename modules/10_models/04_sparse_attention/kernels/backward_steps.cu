// The steps of the backward pass that every rung shares.
//
// Launch: rows of blocks of 256 threads.

#include "gradients.cuh"

// Makes the gates' gradient, and each row's terms.
//
// Launch: 16 threads for each row.
extern "C" __global__ void prepare(Layer layer, Gradients gradients, float* d_gates) {
    constexpr int LANES = 16;
    size_t row = thread_number();
    const int d = take_digit(row, LANES) * PACK;
    float dots[BRANCHES] = {};
    if (row < layer.rows() && d < SIZE) {
        float d_out[PACK], out[PACK];
        load_pack(d_out, gradients.d_out + row * SIZE + d);
#pragma unroll
        for (int branch = 0; branch < BRANCHES; branch++) {
            load_pack(out, layer.outs + layer.in_branch(branch, row) * SIZE + d);
            for (int e = 0; e < PACK; e++) dots[branch] += d_out[e] * out[e];
        }
    }
#pragma unroll
    for (int branch = 0; branch < BRANCHES; branch++) {
        for (int lane = 1; lane < LANES; lane *= 2) dots[branch] += __shfl_xor_sync(ALL_LANES, dots[branch], lane);
    }
    if (row >= layer.rows() || d != 0) return;
#pragma unroll
    for (int branch = 0; branch < BRANCHES; branch++) {
        // A row that saw no key has a base of -inf. Any finite one keeps its hidden keys' weights at zero.
        const float base = fmaxf(layer.bases[layer.in_branch(branch, row)], -1e30f);
        const float gate = layer.gates[row * BRANCHES + branch];
        gradients.terms[layer.in_branch(branch, row)] = {base, gate, dots[branch], Row(layer, row).query};
        d_gates[row * BRANCHES + branch] = dots[branch];
    }
}

// Rounds the keys' and the values' gradients. A token of the compressed branch takes its share of the two compressed
// keys that it went into.
//
// Launch: a thread for each 8 elements of dk, and of dv.
extern "C" __global__ void finish_keys(Layer layer, Gradients gradients, Float* dk, Float* dv) {
    size_t number = thread_number();
    const int d = take_digit(number, PACKS) * PACK, index = take_digit(number, GROUPS);
    const int token = take_digit(number, layer.tokens);
    const Group group{take_digit(number, layer.batch), index};
    const int branch = take_digit(number, BRANCHES), side = number;
    if (side >= 2) return;

    const Rows<float> sums = gradients.sums_of(layer, side, branch, group);
    float gradient[PACK] = {};
    if (branch == COMPRESSED) {
        for (int key = max(token / STRIDE - 1, 0); key <= token / STRIDE; key++) {
            float pooled[PACK], weights[PACK];
            load_pack(pooled, sums[key] + d);
            load_pack(weights, layer.pooling + (side * POOLED + token - key * STRIDE) * SIZE + d);
            for (int e = 0; e < PACK; e++) gradient[e] += weights[e] * pooled[e];
        }
    } else {
        load_pack(gradient, sums[token] + d);
    }
    store_pack(layer.part(side ? dv : dk, branch, layer.tokens, group)[token] + d, gradient);
}

// Adds to `d_pooling`, which starts as zeros.
//
// Launch: a thread for each of its elements, for each `run` compressed keys of each group.
extern "C" __global__ void pooling_gradient(Layer layer, Gradients gradients, float* d_pooling, int run) {
    size_t number = thread_number();
    const int d = take_digit(number, SIZE), i = take_digit(number, POOLED), side = take_digit(number, 2);
    const int first = take_digit(number, pieces_of(run, layer.compressed_room())) * run;
    const Group group = layer.group(number);  // The threads of one run fill whole blocks, so none is spare.

    const Rows<float> sums = gradients.sums_of(layer, side, COMPRESSED, group);
    const Rows<const Float> from = layer.part(side ? layer.kv[1] : layer.kv[0], COMPRESSED, layer.tokens, group);
    float sum = 0;
    for (int key = first; key < min(first + run, compressed_by(layer.tokens)); key++) {
        sum += sums[key][d] * to_float(from[key * STRIDE + i][d]);
    }
    atomicAdd(&d_pooling[(side * POOLED + i) * SIZE + d], sum);
}
