// New: tensor cores. They want 16 rows that share their keys. Neighbouring tokens select different blocks, so a tile of
// tokens will not do. But a group selects as one, so the 16 heads of a single token will.
//
// Launch: rows of blocks of one warp, with two tiles of 32 keys in dynamic shared memory.

#include "token_tile.cuh"

// Launch: a block for each 16 heads of each group of each query.
extern "C" __global__ void __launch_bounds__(WARP_SIZE, 12) token_tile(Layer layer, int branch) {
    const TokenTile token = TokenTile::numbered(layer, blockIdx.x);
    const Seen seen = layer.seen(branch, token.group, token.query);
    RunningAttention attention;
    attend(attention, layer, token, branch, seen, 0, seen.count);
    attention.store(layer, branch, token.rows);
}

// The sum over a group runs down the tile's rows, which lie in different lanes.
//
// Launch: a warp for each 7 blocks of keys, of each group of each query of the slab.
extern "C" __global__ void __launch_bounds__(WARP_SIZE) score_blocks(Layer layer, Slab slab) {
    constexpr int BLOCKS = BLOCKS_SCORED<TOKEN_KEYS>;
    unsigned number = blockIdx.x;
    const int block0 = 1 + take_digit(number, pieces_of(BLOCKS, layer.block_room())) * BLOCKS;
    const int query = slab.first + take_digit(number, slab.count);
    const Group group = layer.group(number);
    const int last = layer.last_candidate(group, query);
    if (block0 > last) return;

    Tile<TOKEN_KEYS>& k = dynamic_shared<Tile<TOKEN_KEYS>>();
    start_run<WARP_SIZE>(k, layer.keys(0, COMPRESSED, group), block0 * KEYS_IN_BLOCK - 1, (last + 1) * KEYS_IN_BLOCK);
    commit_copies();

    float weights[TOKEN_KEYS / 2] = {};
    for (int tile = 0; tile < HEAD_TILES; tile++) {
        const TokenTile token(layer, group, query, tile);
        Operand<HEAD> q;
        token.load(q, layer.q);
        float bases[2], dots[TOKEN_KEYS / 2];
        for (int half = 0; half < 2; half++) {
            const int row = token.rows[half];
            bases[half] = row == NO_ROW ? infinity() : layer.bases[layer.in_branch(COMPRESSED, row)];
        }
        wait_for_copies();
        __syncwarp();  // Every lane's part of the keys has landed.
        dot_products(dots, q, k);
#pragma unroll
        for (int i = 0; i < TOKEN_KEYS / 2; i++) {
            weights[i] += fast_exp2(fmaf(dots[i], layer.scale * LOG2_E, -bases[half_of(i)]));
        }
    }
#pragma unroll
    for (int i = 0; i < TOKEN_KEYS / 2; i++) {
        if (half_of(i) == 1) continue;
        weights[i] += weights[i + 2];
        for (int lane = 4; lane < WARP_SIZE; lane *= 2) weights[i] += __shfl_xor_sync(ALL_LANES, weights[i], lane);
    }
    pool_into_blocks(weights, [&](int half, int block, float importance) {
        if (row_of_half(half) == 0 && block0 + block <= last) slab.of(layer, group, query)[block0 + block] = importance;
    });
}
