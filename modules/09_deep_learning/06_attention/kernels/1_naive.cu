// Attention as the formula reads: all the scores, then their softmax, then the weighted sums. The host calls the
// library's softmax between these two kernels. Scores and weights take queries x keys floats each, for every head.
//
// Launch: a row of blocks, with a thread for each score, and then one for each element of the output.

#include "attention.cuh"

extern "C" __global__ void naive(Problem p, const Float* q, const Float* k, float* scores) {
    const size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x, row = index / p.keys;
    const int head = row / p.queries, query = row % p.queries, key = index % p.keys;
    if (head >= p.batch * p.heads) return;

    const Float *q_row = p.query_rows(q, head)[query], *k_row = p.key_rows(k, head)[key];
    float dot = 0;
    for (int d = 0; d < HEAD; d += 4) {
        float from_q[4], from_k[4];
        load_pack(from_q, q_row + d);
        load_pack(from_k, k_row + d);
        for (int i = 0; i < 4; i++) dot += from_q[i] * from_k[i];
    }
    scores[index] = p.exponent(dot, p.bias(head, key), query, key) * LN_2;
}

extern "C" __global__ void weighted_sums(Problem p, const float* scores, const float* weights, const Float* v,
                                         Float* out) {
    const size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x, row = index / HEAD;
    const int head = row / p.queries, query = row % p.queries, d = index % HEAD;
    if (head >= p.batch * p.heads) return;

    const Rows<const Float> values = p.key_rows(v, head);
    float sum = 0;
    for (int key = 0; key < p.keys; key++) {
        // The softmax of a row that is all hidden is NaN, but attention gives it zeros.
        const float weight = scores[row * p.keys + key] == -infinity() ? 0 : weights[row * p.keys + key];
        sum += weight * to_float(values[key][d]);
    }
    p.query_rows(out, head)[query][d] = from_float<Float>(sum);
}
