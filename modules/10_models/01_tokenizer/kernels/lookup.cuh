// The hash tables. All use linear probing: a key lies in the slot that its hash names or in one soon after, and
// an empty slot ends the search. At most a quarter of the slots are full, so most searches take one load.
#pragma once

#include "job.cuh"

// Fibonacci hashing: the top bits of the key times 2^64 over the golden ratio.
__device__ __forceinline__ unsigned slot_of(uint64_t key, int bits) { return key * 0x9e3779b97f4a7c15 >> (64 - bits); }

// The value of a pair, or NONE.
__device__ __forceinline__ unsigned find(PairTable table, unsigned left, unsigned right) {
    const uint64_t key = uint64_t(left) << 21 | right;
    for (unsigned slot = slot_of(key, table.bits);; slot = (slot + 1) & ((1 << table.bits) - 1)) {
        const uint64_t entry = table.slots[slot];
        if (entry == ~uint64_t(0)) return NONE;
        if (entry >> 22 == key) return entry & ((1 << 22) - 1);
    }
}

// The rank of the merge that joins two tokens, or NONE.
__device__ __forceinline__ unsigned rank_of(const Tables& tables, unsigned left, unsigned right) {
    return find(tables.ranks, left, right);
}

constexpr int HEAD = 12;

// The first HEAD bytes of a piece, padded with zeros. Loads must be aligned, so it shifts them out of four words.
__device__ __forceinline__ uint3 head_of(const uint8_t* text, int start, int length) {
    const unsigned* words = reinterpret_cast<const unsigned*>(text) + start / 4;
    const auto word = [&](int i) {
        const unsigned wanted = __funnelshift_lc(~0u, 0, 8 * max(length - 4 * i, 0));
        return __funnelshift_r(words[i], words[i + 1], 8 * (start % 4)) & wanted;
    };
    return {word(0), word(1), word(2)};
}

// The one token that these bytes are encoded as, or NONE if they make several.
__device__ __forceinline__ unsigned whole_word(const Tables& tables, const uint8_t* text, int start, int length) {
    if (length > tables.longest_word) return NONE;
    const uint3 head = head_of(text, start, length);
    const uint64_t key = (uint64_t(head.y) << 32 | head.x) + (uint64_t(head.z) + length) * 0xff51afd7ed558ccd;
    for (unsigned slot = slot_of(key, tables.word_bits);; slot = (slot + 1) & ((1 << tables.word_bits) - 1)) {
        const uint4 entry = tables.words[slot];
        if (entry.w == 0) return NONE;
        if (entry.x != head.x || entry.y != head.y || entry.z != head.z || entry.w >> 21 != length) continue;
        const unsigned id = entry.w & ((1 << 21) - 1);
        int same = HEAD;
        while (same < length && text[start + same] == tables.spellings[tables.spelling_at[id] + same]) ++same;
        if (same >= length) return id;
    }
}
