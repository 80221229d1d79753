// New: tensor cores take both products, as in FlashAttention-2. Queries, scores, weights and sums all stay in
// registers. The values arrive while the keys are in use, and the next keys while the values are.
//
// Launch: a row of blocks of 128 threads, one for each 64 queries of each head, with a Shared of dynamic shared memory.

#include "mma_tiles.cuh"

constexpr int KEYS = 64;

struct Shared {
    Tile<BLOCK_ROWS> q;
    Tile<KEYS> k, v;
};

// Only two blocks fit an SM's registers. Told so, the compiler uses all that two may have, and loads further ahead.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    mma_sync(Problem p, const Float* q, const Float* k, const Float* v, Float* out, float* log_sum_exp) {
    extern __shared__ Shared shared[];
    const auto [head, first] = Place<BLOCK_ROWS>(p.queries);
    p.settle_offset(head);
    const int y = threadIdx.x / WARP_SIZE * WARP_ROWS, keys = p.keys_seen_by(first + BLOCK_ROWS);
    const Rows<const Float> k_rows = p.key_rows(k, head), v_rows = p.key_rows(v, head, KeySide::V);
    auto wait_for_tile = [] {
        commit_copies();
        wait_for_copies();
        __syncthreads();  // The tile has landed, and everyone is done with the other, which is filled next.
    };

    start_copy(shared->q, p.query_rows(q, head), first);
    start_copy(shared->k, k_rows, 0);
    wait_for_tile();
    Operand<HEAD> queries;
    load_operand(queries, shared->q, y);

    WarpSoftmax softmax(head, first + y);
    float sums[HEAD / 2] = {};
#pragma unroll 1
    for (int key0 = 0; key0 < keys; key0 += KEYS) {
        const bool is_last = key0 + KEYS >= keys;
        start_copy(shared->v, v_rows, key0);
        float dots[KEYS / 2];
        dot_products(dots, queries, shared->k);
        wait_for_tile();

        if (!is_last) start_copy(shared->k, k_rows, key0 + KEYS);
        softmax.weigh(dots, p, key0, is_last);
        scale_rows(sums, softmax.shrink);
        Operand<KEYS> weights;
        round_pairs(weights, dots);
        add_weighted(sums, weights, shared->v);
        wait_for_tile();
    }
    softmax.finish(sums, p, log_sum_exp);
    store_rows(p.query_rows(out, head, QuerySide::OUT), first + y, sums);
}
