// New: the tensor cores need not wait for the softmax, as in FlashAttention-3. Each of two consumers weighs one tile of
// keys while its weighted sum of the last tile, and then the other consumer's products, are running.
//
//     tensor cores  | A: dots 1 | A: sums 0 | B: dots 1 | B: sums 0 | A: dots 2 | A: sums 1 |
//     consumer A                | softmax 1 ..................|                 | softmax 2 ...
//     consumer B    ... softmax 0 ...|                  | softmax 1 ..................|
//
// Blocks stay for the whole launch, so the producer fetches the next queries while the last are written out.
//
// Launch: a row of blocks of 384 threads, one a multiprocessor, with a Shared of dynamic shared memory. The host sets
// MASKED to whether there is a mask.

#include "ring.cuh"
#include "tma_tiles.cuh"
#include "wgmma_tiles.cuh"

constexpr int QUERIES = CONSUMERS * WARPGROUP_ROWS, KEYS = 128, STAGES = 4;

// With this much slack the base seldom rises after the first tile, so the sums seldom need rescaling. Weights of 2^8
// are well within FP16.
constexpr float SLACK = 8;

using QueryRing = Ring<Tile<QUERIES>, 1>;
using KeyRing = Ring<Tile<KEYS>, STAGES>;

struct Shared {
    QueryRing q;
    KeyRing kv;  // Keys and values, in the order in which they are used.
    Tile<QUERIES> out;
};

// Calls body(head, first query, first key of the last tile) for each of this block's tiles of queries. A late causal
// tile has more keys than an early one, so a job is one of each, and all jobs take as long.
template <class Body>
__device__ __forceinline__ void for_each_tile(Problem& p, Body body) {
    const int tiles = (p.queries + QUERIES - 1) / QUERIES, jobs = p.causal ? (tiles + 1) / 2 : tiles;
    for (int job = blockIdx.x; job < p.batch * p.heads * jobs; job += gridDim.x) {
        const int early = job % jobs;
        p.settle_offset(job / jobs);
#pragma unroll 1
        for (int tile = p.causal ? tiles - 1 - early : early;; tile = early) {
            body(job / jobs, tile * QUERIES, (p.keys_seen_by((tile + 1) * QUERIES) - 1) / KEYS * KEYS);
            if (tile == early) break;
        }
    }
}

__device__ __forceinline__ void produce(Shared& shared, const ForwardMaps& maps, Problem& p) {
    QueryRing::Cursor next_q;
    KeyRing::Cursor next_kv;
    for_each_tile(p, [&](int head, int first, int last_key0) {
        auto load = [&](const TensorMap& map, int key0) {
            shared.kv.fill(next_kv, sizeof(Tile<KEYS>), [&](Tile<KEYS>& tile, Barrier& full) {
                load_tile(tile, map, p, head, key0, full, p.group());
            });
        };
        shared.q.fill(next_q, sizeof(Tile<QUERIES>),
                      [&](Tile<QUERIES>& tile, Barrier& full) { load_tile(tile, maps.q, p, head, first, full); });
        load(maps.k, last_key0);
#pragma unroll 1
        for (int key0 = last_key0; key0 >= 0; key0 -= KEYS) {
            if (key0 > 0) load(maps.k, key0 - KEYS);
            load(maps.v, key0);
        }
    });
}

__device__ __forceinline__ void consume(Shared& shared, const ForwardMaps& maps, Problem& p, float* log_sum_exp,
                                        int warp) {
    const int y = warp * WARP_ROWS;
    QueryRing::Cursor next_q;
    KeyRing::Cursor next_kv;
    for_each_tile(p, [&](int head, int first, int last_key0) {
        Operand<HEAD> queries;
        load_operand(queries, shared.q.slots[shared.q.take(next_q)], y);
        pin(queries);
        shared.q.release(0);

        WarpSoftmax softmax(head, first + y, SLACK);
        float dots[KEYS / 2], sums[HEAD / 2] = {};
        Operand<KEYS> weights;
        auto shrink_sums = [&] {
            const bool base_rose = softmax.shrink[0] != 1 || softmax.shrink[1] != 1;
            if (__any_sync(ALL_LANES, base_rose)) scale_rows(sums, softmax.shrink);
        };

        // Going backwards puts the one tile at the edge first, and keeps its tests out of the loop.
        int slot = shared.kv.take(next_kv);
        start_dots(dots, queries, shared.kv.slots[slot]);
        wait_for(dots);
        shared.kv.release(slot);
        softmax.weigh(dots, p, last_key0, true);
        round_pairs(weights, dots);
        slot = shared.kv.take(next_kv);
#pragma unroll 1
        for (int key0 = last_key0 - KEYS; key0 >= 0; key0 -= KEYS) {
            start_dots(dots, queries, shared.kv.slots[slot]);
            shrink_sums();
            const int values = shared.kv.take(next_kv);
            start_weighted(sums, weights, shared.kv.slots[values]);

            wait_for<1>(dots);
            shared.kv.release(slot);
            softmax.weigh(dots, p, key0, false);
            pin(dots);
            // With this between them, ptxas does not move the wait for the sums up above the exponentials.
            slot = shared.kv.take(next_kv);
            wait_for(sums);
            shared.kv.release(values);
            round_pairs(weights, dots);
        }
        shrink_sums();
        start_weighted(sums, weights, shared.kv.slots[slot]);
        wait_for(sums);
        shared.kv.release(slot);

        softmax.finish(sums, p, log_sum_exp);
        store_through(shared.out, y, sums, maps.out, p, head, first);
    });
    wait_for_stores<0>();  // Shared memory must outlive the stores that read it.
}

extern "C" __global__ void __launch_bounds__((1 + CONSUMERS) * WARPGROUP, 1)
    overlapped(const __grid_constant__ ForwardMaps maps, Problem p, float* log_sum_exp) {
    if (!MASKED) p.mask = nullptr;  // This lets the compiler drop the mask's code from the loop.
    Shared& shared = dynamic_shared<Shared>();
    shared.q.init();
    shared.kv.init();
    __syncthreads();  // The barriers are ready.
    take_roles<40>([&] { produce(shared, maps, p); }, [&](int warp) { consume(shared, maps, p, log_sum_exp, warp); });
}
