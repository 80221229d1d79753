// What every kernel here is given, and which keys a token sees in each branch.
//
// The host sets HEAD_SIZE; HEAD, which is that rounded up to 64 or 128; GROUP, the number of heads that share their
// keys; and GROUPS. So every stride is a constant, which saves most of the instructions of a copy.
//
// A *row* is one head of one token. As in the attention lesson, scores are kept multiplied by log2(e), and a row's
// *base* is the log2 of its softmax's denominator.
#pragma once

#include "attention.cuh"
#include "warp.cuh"

enum Branch { COMPRESSED, SELECTED, WINDOW, BRANCHES };

constexpr int SIZE = HEAD_SIZE;                               // The length of a query, a key or a value.
constexpr int PACK = Pack<Float>::SIZE, PACKS = SIZE / PACK;  // A pack is the eight elements of one wide access.

constexpr int POOLED = 32, STRIDE = 16;  // Compressed key j pools tokens 16j to 16j + 31.
constexpr int BLOCK = 64;                // Tokens are selected in blocks of this many.
constexpr int FORCED = 3;                // The first block and the two newest are always selected.
constexpr int KEYS_IN_BLOCK = BLOCK / STRIDE;

// The number of pieces of this size that cover `count`.
__device__ constexpr int pieces_of(int size, int count) { return (count + size - 1) / size; }

// How many compressed keys this many tokens complete.
__device__ __forceinline__ int compressed_by(int tokens) { return max(tokens / STRIDE - 1, 0); }

// Takes the lowest digit off a number whose digits are coordinates, such as a block's number.
template <class Number>
__device__ __forceinline__ int take_digit(Number& number, int radix) {
    const int digit = number % radix;
    number /= radix;
    return digit;
}

// One group of heads in one sequence. Groups have nothing to do with each other.
struct Group {
    int sequence, index;
};

// The keys that a token sees in one branch: `count` neighbours from `first`, or the contents of some blocks.
struct Seen {
    const int* blocks;
    int first, count;

    __device__ int operator[](int i) const { return blocks ? blocks[i / BLOCK] * BLOCK + i % BLOCK : first + i; }
    __device__ int end() const { return first + count; }
};

struct Layer {
    const Float* q;        // batch x queries x heads x SIZE
    const Float* kv[2];    // Keys, and values: BRANCHES x batch x tokens x groups x SIZE
    const float* gates;    // batch x queries x heads x BRANCHES
    const float* pooling;  // The weights that compress keys, and values: 2 x POOLED x SIZE
    const int* positions;  // When decoding, the place in the cache of each sequence's one query. Otherwise null.

    // What the forward pass leaves for the backward pass.
    Float* compressed;  // Keys, and values: 2 x batch x compressed_room() x groups x SIZE
    int* blocks;        // batch x queries x groups x picks, in rising order and then -1
    Float* outs;        // BRANCHES x rows() x SIZE
    float* bases;       // BRANCHES x rows()

    int batch, queries, tokens, picks, window;
    float scale;

    __device__ int rows() const { return batch * queries * GROUPS * GROUP; }
    __device__ int compressed_room() const { return max(compressed_by(tokens), 1); }
    __device__ int block_room() const { return pieces_of(BLOCK, tokens); }

    __device__ Group group(unsigned number) const { return {int(number / GROUPS), int(number % GROUPS)}; }
    __device__ int number(Group group) const { return group.sequence * GROUPS + group.index; }

    // Nobody has checked a position on the device, so it is clamped to the cache.
    __device__ int position(Group group, int query) const {
        return positions ? min(max(positions[group.sequence], 0), tokens - 1) : query;
    }

    __device__ size_t row(Group group, int query, int member) const {
        return unsigned(((group.sequence * queries + query) * GROUPS + group.index) * GROUP + member);
    }
    __device__ size_t in_branch(int branch, size_t row) const { return size_t(branch) * rows() + row; }
    __device__ int* blocks_of(Group group, int query) const { return blocks + row(group, query, 0) / GROUP * picks; }

    // A group's part of array number `which`, in a stack of arrays of batch x room x groups x SIZE.
    template <class T>
    __device__ Rows<T> part(T* stack, int which, int room, Group group) const {
        const size_t stride = GROUPS * SIZE;
        return {stack + (size_t(which) * batch + group.sequence) * room * stride + group.index * SIZE, stride, room};
    }

    // The keys (side 0) or the values (side 1) that a branch attends to.
    __device__ Rows<const Float> keys(int side, int branch, Group group) const {
        return branch == COMPRESSED ? part<const Float>(compressed, side, compressed_room(), group)
                                    : part(kv[side], branch, tokens, group);
    }

    __device__ Seen seen(int branch, Group group, int query) const {
        const int newest = position(group, query);
        if (branch == COMPRESSED) return {nullptr, 0, compressed_by(newest + 1)};
        if (branch == WINDOW) return {nullptr, max(newest + 1 - window, 0), min(newest + 1, window)};
        // The last block is the token's own, which it sees up to itself.
        return {blocks_of(group, query), 0, min(picks - 1, newest / BLOCK) * BLOCK + newest % BLOCK + 1};
    }

    // Blocks 1 to this one compete for the picks that are not forced. It is 0 while there are picks enough for all.
    __device__ int last_candidate(Group group, int query) const {
        const int own = position(group, query) / BLOCK;
        return own < picks ? 0 : own - 2;
    }
};

// Where a row's number leads.
struct Row {
    Group group;
    int query;

    __device__ Row(const Layer& layer, int number) {
        number /= GROUP;
        group.index = take_digit(number, GROUPS);
        query = take_digit(number, layer.queries);
        group.sequence = number;
    }
};

// Each candidate block's importance to each token. That grows with the square of the tokens, so the host asks for one
// slab of queries at a time.
//
// Compressed keys 4b to 4b + 2 lie inside block b, and keys 4b - 1 and 4b + 3 lie half inside. So its importance is
// their weights times 1, 2, 2, 2, 1, summed over the group. A token sees all five keys of each of its candidates.
struct Slab {
    float* importance;  // batch x groups x count x block_room()
    int first, count;

    __device__ float* of(const Layer& layer, Group group, int query) const {
        return importance + (size_t(layer.number(group)) * count + query - first) * layer.block_room();
    }
};

__device__ __forceinline__ size_t thread_number() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// One thread's dot product of two rows.
__device__ __forceinline__ float dot(const Float* a, const Float* b) {
    float sum = 0;
#pragma unroll 2
    for (int d = 0; d < SIZE; d += PACK) {
        float left[PACK], right[PACK];
        load_pack(left, a + d);
        load_pack(right, b + d);
        for (int e = 0; e < PACK; e++) sum += left[e] * right[e];
    }
    return sum;
}
