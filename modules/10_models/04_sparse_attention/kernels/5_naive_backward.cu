// The formulas of gradients.cuh as they stand. A warp takes one row through its keys again. It owns that row's dQ, but
// any row may see a key, so each pair of a row and a key costs two rows of atomics.
//
// Launch: a row of blocks of 256 threads, with a warp for each row.

#include "gradients.cuh"
#include "warp_row.cuh"

extern "C" __global__ void naive_backward(Layer layer, Gradients gradients) {
    const size_t row = thread_number() / WARP_SIZE;
    if (row >= layer.rows()) return;
    const auto [group, query] = Row(layer, row);
    const WarpRow q(layer.q + row * SIZE), d_out(gradients.d_out + row * SIZE);

    WarpRow dq;
    for (int branch = 0; branch < BRANCHES; branch++) {
        const Rows<const Float> k = layer.keys(0, branch, group), v = layer.keys(1, branch, group);
        const Rows<float> dk = gradients.sums_of(layer, 0, branch, group);
        const Rows<float> dv = gradients.sums_of(layer, 1, branch, group);
        const Terms terms = gradients.terms[layer.in_branch(branch, row)];
        const Seen seen = layer.seen(branch, group, query);
        for (int i = 0; i < seen.count; i++) {
            const int place = seen[i];
            const WarpRow key(k[place]);
            const float weight = terms.weight(q.dot(key), layer.scale);
            const float d_score = weight * (d_out.dot(v[place]) - terms.d_gate);
            WarpRow::for_each([&](int e, int d) {
                dq.items[e] += d_score * key.items[e];
                atomicAdd(&dk[place][d], d_score * layer.scale * q.items[e]);
                atomicAdd(&dv[place][d], weight * d_out.items[e]);
            });
        }
    }
    dq.store(gradients.dq + row * SIZE, layer.scale);
}
