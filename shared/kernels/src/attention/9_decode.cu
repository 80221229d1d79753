// Decoding: one new query for each head, against all the keys and values in a cache. Each of those is used once, so
// tensor cores have nothing to add, and the job is to read the cache at full speed.
//
// With a block for each head, most of the GPU has no work. So the keys are split among blocks, each does attention over
// its part, and `merge` weighs the parts against each other: the online softmax once more.
//
// Where heads share their keys and values, a block takes SHARING of those heads, and reads the cache once for them all.
//
// Launch: a row of blocks of 128 threads, `splits` for each SHARING heads. Then `merge`, with a block of HEAD threads a
// head.

#include "attention.cuh"
#include "dependent_launch.cuh"
#include "warp.cuh"

#ifndef SHARING
#define SHARING 1
#endif

// A group of lanes takes one key, with 16 bytes each. It loads several before it uses any, to keep memory busy.
constexpr int THREADS = 128, PACK = Pack<Float>::SIZE, LANES = HEAD / PACK, GROUPS = THREADS / LANES, AT_ONCE = 4;

// Attention over some of the keys, not yet divided by the sum of its weights.
struct Part {
    float sums[HEAD], top, sum;
};

// Merges element d of the parts, and returns its weighted sum.
__device__ __forceinline__ float merge_parts(OnlineSoftmax& softmax, const Part* parts, int count, int d) {
    float sum = 0;
#pragma unroll 8
    for (int i = 0; i < count; i++) {
        const float shrink = softmax.rise_to(parts[i].top), weight = fast_exp2(parts[i].top - softmax.base());
        softmax.sum += weight * parts[i].sum;
        sum = sum * shrink + weight * parts[i].sums[d];
    }
    return sum;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    decode(Problem p, const Float* q, const Float* k, const Float* v, int splits, Part* parts) {
    const int head = blockIdx.x / splits * SHARING, group = threadIdx.x / LANES, d = threadIdx.x % LANES * PACK;
    allow_next_kernel();
    if (OFFSET) p.keys = p.position.in(head / p.heads, p.keys);
    const Rows<const Float> k_rows = p.key_rows(k + d, head), v_rows = p.key_rows(v + d, head, KeySide::V);
    float queries[SHARING][PACK], sums[SHARING][PACK] = {};
#pragma unroll
    for (int h = 0; h < SHARING; h++) load_pack(queries[h], p.query_rows(q + d, head + h)[0]);

    OnlineSoftmax softmax[SHARING];
    for (int key0 = blockIdx.x % splits * AT_ONCE * GROUPS; key0 < p.keys; key0 += splits * AT_ONCE * GROUPS) {
        float keys[AT_ONCE][PACK], values[AT_ONCE][PACK], biases[AT_ONCE];
#pragma unroll
        for (int j = 0; j < AT_ONCE; j++) {
            // Past the end, the last key stands in with a weight of zero: the rest of the cache may hold anything.
            const int key = min(key0 + j * GROUPS + group, p.keys - 1);
            load_pack(keys[j], k_rows[key]);
            load_pack(values[j], v_rows[key]);
        }
#pragma unroll
        for (int h = 0; h < SHARING; h++) {
            float exponents[AT_ONCE], greatest = -infinity();
#pragma unroll
            for (int j = 0; j < AT_ONCE; j++) {
                float dot = 0;
                for (int i = 0; i < PACK; i++) dot += queries[h][i] * keys[j][i];
                for (int lane = 1; lane < LANES; lane *= 2) dot += __shfl_xor_sync(ALL_LANES, dot, lane);
                if (h == 0) biases[j] = p.bias(head, key0 + j * GROUPS + group);
                exponents[j] = fmaf(dot, p.scale * LOG2_E, biases[j]);
                greatest = fmaxf(greatest, exponents[j]);
            }
            const float shrink = softmax[h].rise_to(greatest);
            for (int i = 0; i < PACK; i++) sums[h][i] *= shrink;
#pragma unroll
            for (int j = 0; j < AT_ONCE; j++) {
                const float weight = fast_exp2(exponents[j] - softmax[h].base());
                softmax[h].sum += weight;
                for (int i = 0; i < PACK; i++) sums[h][i] += weight * values[j][i];
            }
        }
    }

    __shared__ Part of_group[SHARING][GROUPS];
#pragma unroll
    for (int h = 0; h < SHARING; h++) {
        for (int i = 0; i < PACK; i++) of_group[h][group].sums[d + i] = sums[h][i];
        if (d == 0) of_group[h][group].top = softmax[h].top, of_group[h][group].sum = softmax[h].sum;
    }
    __syncthreads();  // Every group has written its parts.
    if (threadIdx.x >= HEAD) return;
#pragma unroll
    for (int h = 0; h < SHARING; h++) {
        OnlineSoftmax merged;
        Part& part = parts[SHARING == 1 ? blockIdx.x : size_t(head + h) * splits + blockIdx.x % splits];
        part.sums[threadIdx.x] = merge_parts(merged, of_group[h], GROUPS, threadIdx.x);
        if (threadIdx.x == 0) part.top = merged.top, part.sum = merged.sum;
    }
}

extern "C" __global__ void merge(Problem p, int splits, const Part* parts, Float* out) {
    wait_for_last_kernel();  // It starts early, since a launch takes as long as a short cache does.
    OnlineSoftmax softmax;
    const float sum = merge_parts(softmax, parts + size_t(blockIdx.x) * splits, splits, threadIdx.x);
    p.query_rows(out, blockIdx.x, QuerySide::OUT)[0][threadIdx.x] = from_float<Float>(sum * softmax.normaliser());
}
