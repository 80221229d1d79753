// What the rungs share: a piece, the cases that they do not merge, and merging by one thread.
#pragma once

#include "lookup.cuh"

// The rungs merge pieces of up to this many bytes, and leave longer ones to merge_long.cu.
constexpr int SHORT = WARP_SIZE;

struct Piece {
    int index, start, length;

    __device__ Piece(const Job& job, int index)
        : index(index), start(job.starts[index]), length(job.starts[index + 1] - start) {}
};

// Settles a piece that is one token of the vocabulary, and says whether it was.
__device__ __forceinline__ bool look_up(const Tables& tables, const Job& job, Piece piece) {
    const unsigned id = whole_word(tables, job.text, piece.start, piece.length);
    if (id != NONE) job.outcomes[piece.index] = id;
    return id != NONE;
}

// Queues a piece that is too long for the rungs, and says whether it was.
__device__ __forceinline__ bool put_off(const Job& job, Piece piece) {
    if (piece.length > SHORT) job.long_pieces[1 + atomicAdd(job.long_pieces, 1)] = piece.index;
    return piece.length > SHORT;
}

// Merging cannot make an added token, nor some of Llama 3's, so those have to be looked up.
__device__ __forceinline__ bool must_look_up(const Tables& tables, const Job& job, Piece piece) {
    return tables.ignores_merges || job.kinds[piece.start] == EDGE;
}

// BPE as the textbook has it. ranks[i] is that of tokens i and i + 1, so a merge costs only two new look-ups.
__device__ __forceinline__ void merge_alone(const Tables& tables, const Job& job, Piece piece) {
    unsigned tokens[SHORT], ranks[SHORT];
    int count = 0;
    for (int i = 0; i < piece.length; ++i) {
        const unsigned token = tables.byte_tokens[job.text[piece.start + i]];
        if (token != NONE) tokens[count++] = token;
    }
    for (int i = 0; i + 1 < count; ++i) ranks[i] = rank_of(tables, tokens[i], tokens[i + 1]);

    while (true) {
        unsigned least = NONE;
        int place = 0;
        for (int i = 0; i + 1 < count; ++i) {
            if (ranks[i] < least) least = ranks[i], place = i;
        }
        if (least == NONE) break;

        tokens[place] = tables.merged[least];
        --count;
        for (int i = place + 1; i < count; ++i) tokens[i] = tokens[i + 1];
        for (int i = place + 1; i + 1 < count; ++i) ranks[i] = ranks[i + 1];
        if (place > 0) ranks[place - 1] = rank_of(tables, tokens[place - 1], tokens[place]);
        if (place + 1 < count) ranks[place] = rank_of(tables, tokens[place], tokens[place + 1]);
    }

    job.outcomes[piece.index] = count == 1 ? tokens[0] : SEVERAL + count;
    if (count == 1) return;
    for (int i = 0; i < count; ++i) job.tokens[piece.start + i] = tokens[i];
}

// The least of the warp's values. From compute capability 8.0 that is one instruction.
__device__ __forceinline__ unsigned warp_min(unsigned value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(ALL_LANES, value);
#else
    return warp_reduce(value, [](unsigned x, unsigned y) { return min(x, y); });
#endif
}
