// New: the scores never reach memory. A block keeps its queries on chip while the keys and values pass by in tiles, and
// the softmax is taken online. This is FlashAttention's idea, on CUDA cores and for any type.
//
// Launch: a row of blocks of 128 threads, one for each BLOCK_ROWS queries of each head, with a Shared of dynamic shared
// memory.

#include "plain_tiles.cuh"

struct Shared {
    Row q[BLOCK_ROWS], k[PASSING], v[PASSING];
};

extern "C" __global__ void __launch_bounds__(WARPS* WARP_SIZE)
    tiled(Problem p, const Float* q, const Float* k, const Float* v, Float* out, float* log_sum_exp) {
    extern __shared__ Shared shared[];
    const auto [head, first] = Place<BLOCK_ROWS>(p.queries);
    p.settle_offset(head);
    const int query0 = first + threadIdx.x / WARP_SIZE * OWN, lane = threadIdx.x % WARP_SIZE;
    load_tile(shared->q, p.query_rows(q, head), first);

    OnlineSoftmax softmax[OWN];
    float sums[OWN][SHARE] = {};
    for (int key0 = 0; key0 < p.keys_seen_by(first + BLOCK_ROWS); key0 += PASSING) {
        load_tile(shared->k, p.key_rows(k, head), key0);
        load_tile(shared->v, p.key_rows(v, head, KeySide::V), key0);
        __syncthreads();  // The tiles are full.

        float dots[OWN], weights[OWN];
        dot_products(dots, shared->q, shared->k);
        const float bias = p.bias(head, key0 + lane);
#pragma unroll
        for (int r = 0; r < OWN; r++) {
            const float exponent = p.exponent(dots[r], bias, query0 + r, key0 + lane);
            const float shrink = softmax[r].rise_to(warp_max(exponent));
            for (int i = 0; i < SHARE; i++) sums[r][i] *= shrink;
            weights[r] = fast_exp2(exponent - softmax[r].base());
            softmax[r].sum += weights[r];  // The lanes' sums are rescaled alike, so they can be added up at the end.
        }
        add_weighted(sums, weights, shared->v);
        __syncthreads();  // Everyone has read the tiles, so they may be filled again.
    }

#pragma unroll
    for (int r = 0; r < OWN; r++) {
        softmax[r].sum = warp_sum(softmax[r].sum);
        store_row(p.query_rows(out, head, QuerySide::OUT), query0 + r, sums[r], softmax[r].normaliser());
        if (lane == 0 && query0 + r < p.queries) {
            log_sum_exp[size_t(head) * p.queries + query0 + r] = softmax[r].log_sum_exp();
        }
    }
}
