// The formulas of gradients.cuh as they stand. A thread takes one row through its keys again. It owns that row's dQ,
// but any row may see a key, so each pair of a row and a key costs two rows of atomics.
//
// Launch: a row of blocks of 256 threads, with a thread for each row.

#include "gradients.cuh"

extern "C" __global__ void naive_backward(Layer layer, Gradients gradients) {
    const size_t row = thread_number();
    if (row >= layer.rows()) return;
    const auto [group, query] = Row(layer, row);
    const Float *q = layer.q + row * SIZE, *d_out = gradients.d_out + row * SIZE;

    float dq[SIZE] = {};
    for (int branch = 0; branch < BRANCHES; branch++) {
        const Rows<const Float> k = layer.keys(0, branch, group), v = layer.keys(1, branch, group);
        const Rows<float> dk = gradients.sums_of(layer, 0, branch, group);
        const Rows<float> dv = gradients.sums_of(layer, 1, branch, group);
        const Terms terms = gradients.terms[layer.in_branch(branch, row)];
        const Seen seen = layer.seen(branch, group, query);
        for (int i = 0; i < seen.count; i++) {
            const int key = seen[i];
            const float weight = terms.weight(dot(q, k[key]), layer.scale);
            const float d_score = weight * (dot(d_out, v[key]) - terms.d_gate) * layer.scale;
#pragma unroll 8
            for (int d = 0; d < SIZE; d++) {
                dq[d] += d_score * to_float(k[key][d]);
                atomicAdd(&dk[key][d], d_score * to_float(q[d]));
                atomicAdd(&dv[key][d], weight * to_float(d_out[d]));
            }
        }
    }
    for (int d = 0; d < SIZE; d++) gradients.dq[row * SIZE + d] = from_float<Float>(dq[d]);
}
