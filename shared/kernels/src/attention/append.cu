// Copies the newest tokens' keys or values into a cache. A token whose place is outside the cache is dropped.
//
// Launch: a row of blocks, with a thread for each Unit. The host sets its BYTES: 16 if the strides allow.

#include "position.cuh"

struct alignas(BYTES) Unit {
    char bytes[BYTES];
};

// In units.
struct Strides {
    size_t sequence, head, token, unit;
};

struct Shape {
    int batch, heads, tokens, units;
};

extern "C" __global__ void append(const Unit* newest, Strides from, Shape shape, Unit* cache, Strides to, int capacity,
                                  Position first) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x, unit = index % shape.units, row = index / shape.units;
    const unsigned token = row % shape.tokens, head = row / shape.tokens % shape.heads;
    const unsigned sequence = row / shape.tokens / shape.heads;
    if (sequence >= shape.batch) return;

    const long long place = first.in(sequence) + token;
    if (place < 0 || place >= capacity) return;
    cache[sequence * to.sequence + head * to.head + place * to.token + unit * to.unit] =
        newest[sequence * from.sequence + head * from.head + token * from.token + unit * from.unit];
}
