// Copies the newest tokens' keys or values, which lie as the queries do, to the end of a cache.
//
// Launch: a row of blocks, with a thread for each 16 bytes.

#include "attention.cuh"

extern "C" __global__ void append(Problem p, const Float* newest, Float* cache) {
    const size_t index = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) * Pack<Float>::SIZE, row = index / HEAD;
    const int head = row / p.queries, token = row % p.queries, d = index % HEAD;
    if (head >= p.batch * p.heads) return;
    *reinterpret_cast<Pack<Float>*>(p.key_rows(cache, head)[p.keys - p.queries + token] + d) =
        *reinterpret_cast<const Pack<Float>*>(p.query_rows(newest, head)[token] + d);
}
