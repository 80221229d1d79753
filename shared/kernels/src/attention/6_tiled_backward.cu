// The backward pass on CUDA cores. dQ sums over the keys, and dK and dV over the queries, so there are two kernels.
// In each, a block owns the rows that it writes while the others pass by. Both make the weights anew, and neither needs
// an atomic, so the result is the same every time.
//
// Launch: `prepare`, then rows of blocks of 128 threads with a Shared of dynamic shared memory: one for each BLOCK_ROWS
// keys of each head, and for `query_gradients` one for each BLOCK_ROWS queries.

#include "backward.cuh"
#include "plain_tiles.cuh"

// Each pair is Q and dOut, or K and V.
struct Shared {
    Row own[2][BLOCK_ROWS], passing[2][PASSING];
};
extern __shared__ Shared shared[];

extern "C" __global__ void __launch_bounds__(WARPS* WARP_SIZE)
    tiled_backward(Problem p, Arrays arrays, const RowTerms* all_terms) {
    const auto [head, first] = Place<BLOCK_ROWS>(p.keys, p.group());
    p.settle_offset(head);
    const int key0 = first + threadIdx.x / WARP_SIZE * OWN;
    load_tile(shared->own[0], p.key_rows(arrays.k, head), first);
    load_tile(shared->own[1], p.key_rows(arrays.v, head, KeySide::V), first);

    float dk[OWN][SHARE] = {}, dv[OWN][SHARE] = {};
    for (int member = 0; member < p.group(); member++) {
        for (int query0 = p.first_query_for<1>(first); query0 < p.queries; query0 += PASSING) {
            load_tile(shared->passing[0], p.query_rows(arrays.q, head + member), query0);
            load_tile(shared->passing[1], p.query_rows(arrays.d_out, head + member, QuerySide::D_OUT), query0);
            __syncthreads();  // The tiles are full.

            const int query = query0 + threadIdx.x % WARP_SIZE;
            const Terms terms(all_terms, p, head + member, query);
            float dots[OWN], d_weights[OWN], weights[OWN], d_scores[OWN];
            dot_products(dots, shared->own[0], shared->passing[0]);
            dot_products(d_weights, shared->own[1], shared->passing[1]);
#pragma unroll
            for (int r = 0; r < OWN; r++) {
                weights[r] = weight_of(p.exponent(dots[r], p.bias(head, key0 + r), query, key0 + r), terms.base);
                d_scores[r] = weights[r] * (d_weights[r] - terms.mean);
            }
            add_weighted(dk, d_scores, shared->passing[0]);
            add_weighted(dv, weights, shared->passing[1]);
            __syncthreads();  // Everyone has read the tiles, so they may be filled again.
        }
    }
#pragma unroll
    for (int r = 0; r < OWN; r++) {
        store_row(p.key_rows(arrays.dk, head, KeySide::DK), key0 + r, dk[r], p.scale);
        store_row(p.key_rows(arrays.dv, head, KeySide::DV), key0 + r, dv[r], 1);
    }
}

extern "C" __global__ void __launch_bounds__(WARPS* WARP_SIZE)
    query_gradients(Problem p, Arrays arrays, const RowTerms* all_terms) {
    const auto [head, first] = Place<BLOCK_ROWS>(p.queries);
    p.settle_offset(head);
    const int query0 = first + threadIdx.x / WARP_SIZE * OWN;
    load_tile(shared->own[0], p.query_rows(arrays.q, head), first);
    load_tile(shared->own[1], p.query_rows(arrays.d_out, head, QuerySide::D_OUT), first);
    Terms terms[OWN];
    for (int r = 0; r < OWN; r++) terms[r] = Terms(all_terms, p, head, query0 + r);

    float dq[OWN][SHARE] = {};
    for (int key0 = 0; key0 < p.keys_seen_by(first + BLOCK_ROWS); key0 += PASSING) {
        load_tile(shared->passing[0], p.key_rows(arrays.k, head), key0);
        load_tile(shared->passing[1], p.key_rows(arrays.v, head, KeySide::V), key0);
        __syncthreads();  // The tiles are full.

        const int key = key0 + threadIdx.x % WARP_SIZE;
        const float bias = p.bias(head, key);
        float dots[OWN], d_weights[OWN], d_scores[OWN];
        dot_products(dots, shared->own[0], shared->passing[0]);
        dot_products(d_weights, shared->own[1], shared->passing[1]);
#pragma unroll
        for (int r = 0; r < OWN; r++) {
            const float weight = weight_of(p.exponent(dots[r], bias, query0 + r, key), terms[r].base);
            d_scores[r] = weight * (d_weights[r] - terms[r].mean);
        }
        add_weighted(dq, d_scores, shared->passing[0]);
        __syncthreads();  // Everyone has read the tiles, so they may be filled again.
    }
#pragma unroll
    for (int r = 0; r < OWN; r++) store_row(p.query_rows(arrays.dq, head, QuerySide::DQ), query0 + r, dq[r], p.scale);
}
