// The host defines KEY as one of the kinds below, and PAIRS as 1 if each key has a value that moves with it.
#pragma once

enum Kind { UNSIGNED, SIGNED, FLOAT };
constexpr unsigned SIGN = 1u << 31;
// Fills the last tile. It sorts behind every real key, or ties with it and so stays behind.
constexpr unsigned PADDING = ~0u;

struct Arrays {
    unsigned* keys;
    unsigned* values;
};

// A key's bits, changed so that they are in its order as an unsigned number. Flipping the sign puts negative numbers
// first. A negative float's other bits are flipped too, because they grow as it falls.
__device__ __forceinline__ unsigned to_ordered(unsigned bits) {
    if (KEY == FLOAT && (bits & SIGN)) return ~bits;
    return KEY == UNSIGNED ? bits : bits ^ SIGN;
}

__device__ __forceinline__ unsigned from_ordered(unsigned key) {
    if (KEY == FLOAT && !(key & SIGN)) return ~key;
    return KEY == UNSIGNED ? key : key ^ SIGN;
}
