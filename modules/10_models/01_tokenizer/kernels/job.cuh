// What every kernel of the encoder is given. The host's copies of these structs are in tables.rs and encoder.rs.
#pragma once

#include "warp.cuh"

constexpr int THREADS = 256;

// No token, or no rank. As a rank it is above all others, so it never wins a minimum.
constexpr unsigned NONE = 0xffffffff;

enum Pattern { GPT2, LLAMA3 };

// The kind of a byte is the class of its character, plus CONTINUES in all but that character's first byte. An added
// token counts as one character of the class EDGE, and so does what lies beyond each end of the text.
enum Class { LETTER, NUMBER, WHITESPACE, OTHER, EDGE };
constexpr int CONTINUES = 8;

// A hash table of 2^bits slots, from two numbers to a third. A slot holds left << 43 | right << 22 | value.
struct PairTable {
    const uint64_t* slots;
    int bits;
};

// A tokenizer.json, laid out for the GPU.
struct Tables {
    const uint8_t* classes;       // The Class of each code point.
    const unsigned* byte_tokens;  // The token that each byte starts as, or NONE.
    PairTable ranks;              // From two tokens to the rank of their merge.
    const unsigned* merged;       // The token that each rank makes.
    const uint4* words;           // A hash table of the pieces that are one token: 12 bytes, and length << 21 | id.
    const uint8_t* spellings;     // The bytes of every token, end to end.
    const unsigned* spelling_at;  // Where each id's begin, and the last one's end.
    PairTable added;              // A trie: from a node and a byte to 2 * the next node, plus 1 if a token ends there.
    const uint8_t* begins_added;  // For each byte, whether an added token starts with it.
    int word_bits, longest_word, pattern, single_digits, ignores_merges;
};

// A text, and the arrays that its encoding goes through.
struct Job {
    const uint8_t* text;     // Valid UTF-8, followed by 16 bytes that may be read.
    uint8_t* kinds;          // One for each byte.
    unsigned* start_bits;    // A bit for each byte: does a piece start here?
    unsigned* starts;        // Where each piece starts, and where the last one ends.
    const unsigned* pieces;  // How many there are. The host never needs to know.
    unsigned* outcomes;      // For each piece its one id, or else SEVERAL plus the number of its ids.
    unsigned* tokens;        // Several ids lie here, from their piece's start on. There are never more than bytes.
    unsigned* long_pieces;   // A queue for merge_long.cu, after its length.
    unsigned* other_ends;    // That kernel's working memory,
    unsigned* trees;         // and this too.
    int bytes;
};

constexpr unsigned SEVERAL = 1u << 31;

__device__ __forceinline__ int thread_in_grid() { return blockIdx.x * THREADS + threadIdx.x; }
__device__ __forceinline__ int threads_in_grid() { return gridDim.x * THREADS; }
__device__ __forceinline__ int lane() { return threadIdx.x % WARP_SIZE; }

// How many of the lanes in `mask` come before this one.
__device__ __forceinline__ int lanes_before(unsigned mask) { return __popc(mask & ((1u << lane()) - 1)); }
