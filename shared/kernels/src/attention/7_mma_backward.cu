// New: the same two kernels on tensor cores. The one that owns keys computes K · Qᵀ, not Q · Kᵀ. Its registers then
// hold the transpose of the weights, which is the left operand that dK and dV need.
//
// Launch: `prepare`, then rows of blocks of 128 threads with a Shared of dynamic shared memory: one for each 64 keys of
// each head, and for `query_gradients` one for each 64 queries.

#include "backward.cuh"
#include "mma_tiles.cuh"

constexpr int PASSING = 32;

// Each pair is Q and dOut, or K and V.
struct Shared {
    Tile<BLOCK_ROWS> own[2];
    Tile<PASSING> passing[2][2];  // One pair arrives while the other is in use.
};
extern __shared__ Shared shared[];

// Loads the block's own rows. Then, for each tile of the passing rows from `start` to `end`, calls
// body(its first row, the pair of tiles, dots, d_weights) with the two pairs' dot products.
template <class Body>
__device__ __forceinline__ void for_each_tile(const Rows<const Float> (&own)[2], int first,
                                              const Rows<const Float> (&passing)[2], int start, int end, Body body) {
    if (start >= end) return;
    for (int i = 0; i < 2; i++) {
        start_copy(shared->own[i], own[i], first);
        start_copy(shared->passing[0][i], passing[i], start);
    }
#pragma unroll 1
    for (int row0 = start, now = 0; row0 < end; row0 += PASSING, now ^= 1) {
        commit_copies();
        wait_for_copies();
        __syncthreads();  // This pair has landed, and everyone is done with the other, which is filled next.
        float products[2][PASSING / 2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            if (row0 + PASSING < end) start_copy(shared->passing[now ^ 1][i], passing[i], row0 + PASSING);
            Operand<HEAD> rows;
            load_operand(rows, shared->own[i], threadIdx.x / WARP_SIZE * WARP_ROWS);
            dot_products(products[i], rows, shared->passing[now][i]);
        }
        body(row0, shared->passing[now], products[0], products[1]);
    }
}

__device__ __forceinline__ void round_and_add(float (&sums)[HEAD / 2], const float (&weights)[PASSING / 2],
                                              Tile<PASSING>& passing) {
    Operand<PASSING> rounded;
    round_pairs(rounded, weights);
    add_weighted(sums, rounded, passing);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    mma_backward(Problem p, Arrays arrays, const RowTerms* all_terms) {
    const Place<BLOCK_ROWS> place(p.keys, p.group());
    p.settle_offset(place.head);
    const int head = place.head, key0 = place.first + threadIdx.x / WARP_SIZE * WARP_ROWS;
    const int keys[2] = {key0 + row_of_half(0), key0 + row_of_half(1)};
    const float biases[2] = {p.bias(head, keys[0]), p.bias(head, keys[1])};

    float dk[HEAD / 2] = {}, dv[HEAD / 2] = {};
    int member = 0;
    auto add_tile = [&](int query0, Tile<PASSING>* q_and_d_out, const float* dots, const float* d_weights) {
        const RowTerms& terms = all_terms[RowTerms::number(p, head + member, query0)];
        float weights[PASSING / 2], d_scores[PASSING / 2];
#pragma unroll
        for (int i = 0; i < PASSING / 2; i++) {
            const int row = query0 % RowTerms::ROWS + column_of(i), half = half_of(i);
            weights[i] =
                weight_of(p.exponent(dots[i], biases[half], query0 + column_of(i), keys[half]), terms.base[row]);
            d_scores[i] = weights[i] * (d_weights[i] - terms.mean[row]);
        }
        round_and_add(dk, d_scores, q_and_d_out[0]);
        round_and_add(dv, weights, q_and_d_out[1]);
    };
#pragma unroll 1
    for (; member < p.group(); member++) {
        if (member > 0) __syncthreads();  // Everyone is done with the last head's tiles.
        for_each_tile(
            {p.key_rows(arrays.k, head), p.key_rows(arrays.v, head, KeySide::V)}, place.first,
            {p.query_rows(arrays.q, head + member), p.query_rows(arrays.d_out, head + member, QuerySide::D_OUT)},
            p.first_query_for<PASSING>(place.first), p.queries, add_tile);
    }
    store_rows(p.key_rows(arrays.dk, head, KeySide::DK), key0, dk, p.scale);
    store_rows(p.key_rows(arrays.dv, head, KeySide::DV), key0, dv);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    query_gradients(Problem p, Arrays arrays, const RowTerms* all_terms) {
    const Place<BLOCK_ROWS> place(p.queries);
    p.settle_offset(place.head);
    const int head = place.head, query0 = place.first + threadIdx.x / WARP_SIZE * WARP_ROWS;
    const int queries[2] = {query0 + row_of_half(0), query0 + row_of_half(1)};
    const Terms terms[2] = {{all_terms, p, head, queries[0]}, {all_terms, p, head, queries[1]}};

    float dq[HEAD / 2] = {};
    auto add_tile = [&](int key0, Tile<PASSING>* k_and_v, const float* dots, const float* d_weights) {
        float d_scores[PASSING / 2];
#pragma unroll
        for (int i = 0; i < PASSING / 2; i++) {
            const int key = key0 + column_of(i), half = half_of(i);
            const float weight =
                weight_of(p.exponent(dots[i], p.bias(head, key), queries[half], key), terms[half].base);
            d_scores[i] = weight * (d_weights[i] - terms[half].mean);
        }
        round_and_add(dq, d_scores, k_and_v[0]);
    };
    for_each_tile({p.query_rows(arrays.q, head), p.query_rows(arrays.d_out, head, QuerySide::D_OUT)}, place.first,
                  {p.key_rows(arrays.k, head), p.key_rows(arrays.v, head, KeySide::V)}, 0,
                  p.keys_seen_by(place.first + BLOCK_ROWS), add_tile);
    store_rows(p.query_rows(arrays.dq, head, QuerySide::DQ), query0, dq, p.scale);
}
