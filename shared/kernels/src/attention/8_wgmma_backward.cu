// New: one kernel, so five products where two kernels need seven. A block owns 128 keys, and also works out what they
// add to each passing query's gradient. Atomics sum those shares in FP32, in no fixed order.
//
// Launch: `prepare`; then a row of blocks of 384 threads, one for each 128 keys of each head, with a Shared of dynamic
// shared memory and `shares` all zero; then `round_shares`.

#include "backward.cuh"
#include "ring.cuh"
#include "tma_tiles.cuh"
#include "wgmma_tiles.cuh"

constexpr int KEYS = CONSUMERS * WARPGROUP_ROWS, QUERIES = RowTerms::ROWS, STAGES = 2;

struct BackwardMaps {
    TensorMap q, k, v, d_out, dk, dv;
};

// A warp's part of a tile of dQ: 16 queries and half the columns, in the order in which its lanes hold them.
struct Share {
    static constexpr int COLUMNS = HEAD / CONSUMERS, SUMS = COLUMNS / 2;
    float4 sums[SUMS / 4][WARP_SIZE];
};

struct Own {
    Tile<KEYS> k, v;
};
struct Passing {
    Tile<QUERIES> q, d_out;
    RowTerms terms;
};
using OwnRing = Ring<Own, 1>;
using PassingRing = Ring<Passing, STAGES>;

struct Shared {
    OwnRing own;
    PassingRing passing;
    Tile<KEYS, QUERIES * sizeof(Float)> d_scores[2];  // One consumer may be a tile ahead of the other.
};

__device__ __forceinline__ void produce(Shared& shared, const BackwardMaps& maps, const Problem& p,
                                        const RowTerms* terms, int head, int first) {
    OwnRing::Cursor once;
    shared.own.fill(once, sizeof(Own), [&](Own& own, Barrier& full) {
        load_tile(own.k, maps.k, p, head, first, full, p.group());
        load_tile(own.v, maps.v, p, head, first, full, p.group());
    });
    PassingRing::Cursor next;
#pragma unroll 1
    for (int member = 0; member < p.group(); member++, head++) {
#pragma unroll 1
        for (int query0 = p.first_query_for<QUERIES>(first); query0 < p.queries; query0 += QUERIES) {
            shared.passing.fill(next, 2 * sizeof(Tile<QUERIES>) + sizeof(RowTerms), [&](Passing& slot, Barrier& full) {
                load_tile(slot.q, maps.q, p, head, query0, full);
                load_tile(slot.d_out, maps.d_out, p, head, query0, full);
                load_bytes<sizeof(RowTerms)>(&slot.terms, terms + RowTerms::number(p, head, query0), full);
            });
        }
    }
}

// Hopper can add four floats with one atomic.
__device__ __forceinline__ void add_share(Share& total, const float (&sums)[Share::SUMS]) {
#pragma unroll
    for (int i = 0; i < Share::SUMS; i += 4) {
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0  // Its PTX cannot say so.
        float* four = reinterpret_cast<float*>(&total.sums[i / 4][threadIdx.x % WARP_SIZE]);
        for (int j = 0; j < 4; j++) atomicAdd(four + j, sums[i + j]);
#else
        asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};"
                     :
                     : "l"(&total.sums[i / 4][threadIdx.x % WARP_SIZE]), "f"(sums[i]), "f"(sums[i + 1]),
                       "f"(sums[i + 2]), "f"(sums[i + 3])
                     : "memory");
#endif
    }
}

// Turns the dot products of the warp's keys, from key0, into weights. Most tiles need no tests.
__device__ __forceinline__ void weigh(float (&dots)[QUERIES / 2], const Problem& p, const RowTerms& terms, int head,
                                      int key0, int query0) {
    if (p.mask || key0 + WARP_ROWS > p.keys || (p.causal && key0 + WARP_ROWS - p.offset() > query0)) {
        const int keys[2] = {key0 + row_of_half(0), key0 + row_of_half(1)};
        const float biases[2] = {p.bias(head, keys[0]), p.bias(head, keys[1])};
#pragma unroll
        for (int i = 0; i < QUERIES / 2; i++) {
            const float exponent = p.exponent(dots[i], biases[half_of(i)], query0 + column_of(i), keys[half_of(i)]);
            dots[i] = weight_of(exponent, terms.base[column_of(i)]);
        }
    } else {
#pragma unroll
        for (int i = 0; i < QUERIES / 2; i++)
            dots[i] = fast_exp2(fmaf(dots[i], p.scale * LOG2_E, -terms.base[column_of(i)]));
    }
}

__device__ __forceinline__ void consume(Shared& shared, const BackwardMaps& maps, const Problem& p, Share* shares,
                                        int head, int first, int warp) {
    const int y = warp * WARP_ROWS, consumer = warp / 4;
    OwnRing::Cursor once;
    Own& own = shared.own.slots[shared.own.take(once)];
    PassingRing::Cursor next;
    float dk[HEAD / 2] = {}, dv[HEAD / 2] = {};
    const int start = p.first_query_for<QUERIES>(first);
    shares += RowTerms::number(p, head, start) * CONSUMER_WARPS + warp;
#pragma unroll 1
    for (int member = 0, tile = 0; member < p.group(); member++) {
#pragma unroll 1
        for (int query0 = start; query0 < p.queries; query0 += QUERIES, tile++) {
            // As far as it can, each piece of ordinary work runs under a product that it does not need.
            const int stage = shared.passing.take(next);
            const Passing& passing = shared.passing.slots[stage];
            float weights[QUERIES / 2], d_weights[QUERIES / 2];
            start_dots(weights, own.k, consumer * WARPGROUP_ROWS, passing.q);
            start_dots(d_weights, own.v, consumer * WARPGROUP_ROWS, passing.d_out);
            wait_for<1>(weights);
            weigh(weights, p, passing.terms, head, first + y, query0);
            pin(weights);

            wait_for(d_weights);
#pragma unroll
            for (int i = 0; i < QUERIES / 2; i++) {
                d_weights[i] = weights[i] * (d_weights[i] - passing.terms.mean[column_of(i)]);
            }
            Operand<QUERIES> d_scores, rounded_weights;
            round_pairs(d_scores, d_weights);
            round_pairs(rounded_weights, weights);
            start_weighted(dv, rounded_weights, passing.d_out);

            // dQ sums over all 128 keys, so the consumers pool their dS, and then each takes half of dQ's columns.
            put_rows(shared.d_scores[tile % 2], y, d_scores);
            sync_consumers();  // Both halves of dS are there.
            float dq[Share::SUMS];
            start_steps<KEYS / 16>([&](int step) {
                const int row = 16 * step, byte = consumer * Share::COLUMNS * sizeof(Float);
                multiply<true>(dq, describe(shared.d_scores[tile % 2], row, 0), describe(own.k, row, byte), step > 0);
            });
            start_weighted(dk, d_scores, passing.q);
            wait_for<1>(dq);
            add_share(shares[tile * CONSUMER_WARPS], dq);
            wait_for(dk);
            shared.passing.release(stage);
            pin(dv);
        }
        // The next head's queries follow, and those before `start` get nothing.
        shares += start / QUERIES * CONSUMER_WARPS;
    }
    sync_consumers();  // Neither consumer reads the keys any more, so their tile can carry dK out.
    scale_rows(dk, {p.scale, p.scale});
    store_through(own.k, y, dk, maps.dk, p, head, first, p.group());
    store_through(own.v, y, dv, maps.dv, p, head, first, p.group());
    wait_for_stores<0>();  // Shared memory must outlive the stores that read it.
}

extern "C" __global__ void __launch_bounds__((1 + CONSUMERS) * WARPGROUP, 1)
    wgmma_backward(const __grid_constant__ BackwardMaps maps, Problem p, const RowTerms* terms, Share* shares) {
    Shared& shared = dynamic_shared<Shared>();
    shared.own.init();
    shared.passing.init();
    __syncthreads();  // The barriers are ready.
    const Place<KEYS> place(p.keys, p.group());
    p.settle_offset(place.head);
    take_roles<24>([&] { produce(shared, maps, p, terms, place.head, place.first); },
                   [&](int warp) { consume(shared, maps, p, shares, place.head, place.first, warp); });
}

// A thread takes what four lanes left side by side: eight columns of two rows.
//
// Launch: a row of blocks of 4 * HEAD threads, one for each 64 queries of each head.
extern "C" __global__ void round_shares(Problem p, Arrays arrays, const Share* shares) {
    const auto [head, first] = Place<QUERIES>(p.queries);
    const int column = threadIdx.x % (HEAD / 8) * 8, pair = threadIdx.x / (HEAD / 8);
    const Share& share = shares[size_t(blockIdx.x) * CONSUMER_WARPS + column / Share::COLUMNS * 4 + pair / 8];
    float rows[2][8];
#pragma unroll
    for (int lane = 0; lane < 4; lane++) {
        const float4 sums = share.sums[column % Share::COLUMNS / 8][pair % 8 * 4 + lane];
        rows[0][2 * lane] = sums.x * p.scale, rows[0][2 * lane + 1] = sums.y * p.scale;
        rows[1][2 * lane] = sums.z * p.scale, rows[1][2 * lane + 1] = sums.w * p.scale;
    }
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const int query = first + pair / 8 * WARP_ROWS + half * 8 + pair % 8;
        if (query < p.queries) store_pack(p.query_rows(arrays.dq, head, QuerySide::DQ)[query] + column, rows[half]);
    }
}
