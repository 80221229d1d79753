// A block of one warp, whose 16 rows are heads of one token. They see the same keys, whichever those are.
#pragma once

#include "tiles.cuh"

constexpr int TOKEN_KEYS = 32;  // Half a block: with two such tiles, a dozen warps fit a multiprocessor.
constexpr int HEAD_TILES = pieces_of(WARP_ROWS, GROUP);

struct TokenTile {
    Group group;
    int query;
    int rows[2];  // The lane's two. A group of fewer than 16 heads leaves some NO_ROW.

    __device__ TokenTile(const Layer& layer, Group group, int query, int tile) : group(group), query(query) {
        for (int half = 0; half < 2; half++) {
            const int member = tile * WARP_ROWS + row_of_half(half);
            rows[half] = member < GROUP ? int(layer.row(group, query, member)) : NO_ROW;
        }
    }

    // All of a group's tokens come before the next group's, so that L2 need hold only one group's keys at a time.
    static __device__ TokenTile numbered(const Layer& layer, unsigned number) {
        const int tile = take_digit(number, HEAD_TILES), query = take_digit(number, layer.queries);
        return {layer, layer.group(number), query, tile};
    }

    // Reads its rows of an array shaped as Q.
    __device__ __forceinline__ void load(Operand<HEAD>& operand, const Float* array) const {
#pragma unroll
        for (int i = 0; i < HEAD / 2; i += 2) {
            const int row = rows[half_of(i)];
            const unsigned* pair = reinterpret_cast<const unsigned*>(array + size_t(row) * SIZE + column_of(i));
            operand[i / 8][i / 2 % 4] = row != NO_ROW && i < SIZE / 2 ? *pair : 0;
        }
    }
};

// Takes the keys that a token sees, from number `begin` to `end`, a tile at a time. For each it calls first(tile of
// `a`, how many keys remain) and then second(tile of `b`). Each tile is refilled while the other is in use.
template <class First, class Second>
__device__ __forceinline__ void for_each_token_tile(const Seen& seen, int begin, int end, Rows<const Float> a,
                                                    Rows<const Float> b, First first, Second second) {
    auto& tiles = dynamic_shared<Tile<TOKEN_KEYS>[2]>();
    auto refill = [&](int which, int i) {
        __syncwarp();  // Every lane is done with the tile.
        if (i < end) start_run<WARP_SIZE>(tiles[which], which ? b : a, seen[i], seen[i] + end - i);
        commit_copies();
    };
    auto landed = [&](int which) -> Tile<TOKEN_KEYS>& {
        wait_for_copies<1>();
        __syncwarp();  // Every lane's part of the older tile has landed.
        return tiles[which];
    };
    refill(0, begin);
    refill(1, begin);
#pragma unroll 1
    for (int i = begin; i < end; i += TOKEN_KEYS) {
        first(landed(0), end - i);
        refill(0, i + TOKEN_KEYS);
        second(landed(1));
        refill(1, i + TOKEN_KEYS);
    }
}

// Attends to the keys from number `begin` to `end` of those that the token sees in this branch.
__device__ __forceinline__ void attend(RunningAttention& attention, const Layer& layer, const TokenTile& token,
                                       int branch, const Seen& seen, int begin, int end) {
    Operand<HEAD> q;
    token.load(q, layer.q);
    float dots[TOKEN_KEYS / 2];
    for_each_token_tile(
        seen, begin, end, layer.keys(0, branch, token.group), layer.keys(1, branch, token.group),
        [&](Tile<TOKEN_KEYS>& k, int left) {
            dot_products(dots, q, k);
            if (left < TOKEN_KEYS) hide_outside(dots, {0, 0}, {left, left});
        },
        [&](Tile<TOKEN_KEYS>& v) {
            Operand<TOKEN_KEYS> weights;
            attention.weigh<TOKEN_KEYS>(weights, dots, layer.scale);
            add_weighted(attention.sums, weights, v);
        });
}
