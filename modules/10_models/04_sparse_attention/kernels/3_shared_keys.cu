// New: only the selected branch needs a tile for each token. In the other two, neighbours see nearly the same keys, so
// a thread block takes 128 rows and reads each key once for all, as dense attention does. With 16 heads in a group,
// that is an eighth of the traffic. The selected branch stays with 2_token_tile.cu.
//
// The rung `wgmma` is this file with Hopper's products, which need 64 rows that share their keys.

#include "block_tile.cuh"

constexpr int ROWS = 2 * WARPGROUP_ROWS, KEYS = 64;

struct Shared {
    Tile<ROWS> q[1];
    Tile<KEYS> stages[2][2];
};

// With wgmma two blocks fit a multiprocessor, so one's softmax runs beside the other's products.
//
// Launch: a block of 256 threads for each 128 rows of each group, with a Shared of dynamic shared memory.
extern "C" __global__ void __launch_bounds__(2 * ROWS, WGMMA ? 2 : 1) shared_keys(Layer layer, int branch) {
    Shared& shared = dynamic_shared<Shared>();
    const Band<ROWS> band(layer, branch);
    band.start_own(shared.q, {layer.q});
    // The shuffle tells the compiler that all lanes agree, so it works out wgmma's descriptors once for the warp.
    const int row0 = __shfl_sync(ALL_LANES, threadIdx.x / WARPGROUP, 0) * WARPGROUP_ROWS;

    RunningAttention attention;
    band.for_each_tile(shared.stages, [&](Tile<KEYS>& k, Tile<KEYS>& v, int key0) {
        float dots[KEYS / 2];
        start_dots(dots, shared.q[0], row0, k);
        wait_for(dots);
        band.hide(dots, key0);
        Operand<KEYS> weights;
        attention.weigh<KEYS>(weights, dots, layer.scale);
        start_weighted(attention.sums, weights, v);
        wait_for(attention.sums);
    });
    attention.store(layer, branch, {band.row(own_row(0)), band.row(own_row(1))});
}

constexpr int SCORED_KEYS = 128;

struct Scoring {
    Tile<SCORED_KEYS> k;
    Tile<BLOCK> q[2];
};

// Here the rows are 64 tokens of one head, and the keys stay while the heads pass by. So the sum over the group is a
// lane adding to its own registers.
//
// Launch: a thread block of 128 for each 31 blocks of keys, of each group of each 64 queries of the slab, with a
// Scoring of dynamic shared memory. The slab starts at a multiple of 64.
extern "C" __global__ void __launch_bounds__(WARPGROUP, WGMMA ? 3 : 2) score_blocks(Layer layer, Slab slab) {
    constexpr int BLOCKS = BLOCKS_SCORED<SCORED_KEYS>;
    unsigned number = blockIdx.x;
    const int block0 = 1 + take_digit(number, pieces_of(BLOCKS, layer.block_room())) * BLOCKS;
    const int query0 = slab.first + take_digit(number, pieces_of(BLOCK, slab.count)) * BLOCK;
    const Group group = layer.group(number);
    const int last = layer.last_candidate(group, query0);
    if (block0 > last) return;

    Scoring& shared = dynamic_shared<Scoring>();
    const Rows<const Float> k = layer.keys(0, COMPRESSED, group);
    start_run<WARPGROUP>(shared.k, k, block0 * KEYS_IN_BLOCK - 1, (last + 1) * KEYS_IN_BLOCK);
    auto load = [&](Tile<BLOCK>& q, int member) {
        const Rows<const Float> of_head{layer.q + layer.row(group, 0, member) * SIZE, 1u * GROUPS * GROUP * SIZE};
        start_run<WARPGROUP>(q, of_head, query0, layer.queries);
    };

    float weights[SCORED_KEYS / 2] = {};
    for_each_stage(shared.q, GROUP, load, [&](Tile<BLOCK>& q, int member) {
        float bases[2], dots[SCORED_KEYS / 2];
        for (int half = 0; half < 2; half++) {
            const size_t row = layer.row(group, min(query0 + own_row(half), layer.queries - 1), member);
            bases[half] = layer.bases[layer.in_branch(COMPRESSED, row)];
        }
        start_dots(dots, q, 0, shared.k);
        wait_for(dots);
#pragma unroll
        for (int i = 0; i < SCORED_KEYS / 2; i++) {
            weights[i] += fast_exp2(fmaf(dots[i], layer.scale * LOG2_E, -bases[half_of(i)]));
        }
    });
    pool_into_blocks(weights, [&](int half, int block, float importance) {
        const int query = query0 + own_row(half);
        if (query < layer.queries && block0 + block <= last) slab.of(layer, group, query)[block0 + block] = importance;
    });
}
