// New: Hopper. TMA brings whole tiles, and each warpgroup multiplies 64 queries by them with wgmma. The tensor cores
// still rest while the softmax runs.
//
// Launch: a row of blocks of 256 threads, one for each 128 queries of each head, with a Shared of dynamic shared
// memory.

#include "tma_tiles.cuh"
#include "wgmma_tiles.cuh"

constexpr int QUERIES = 128, KEYS = 128, STAGES = 2;

struct Shared {
    Tile<QUERIES> q;
    Tile<KEYS> k[STAGES], v[STAGES];
    Barrier full[STAGES];
};

extern "C" __global__ void __launch_bounds__(2 * WARPGROUP, 1)
    wgmma_tma(const __grid_constant__ ForwardMaps maps, Problem p, float* log_sum_exp) {
    Shared& shared = dynamic_shared<Shared>();
    const Place<QUERIES> place(p.queries);
    const int head = place.head, first = place.first, tiles = (p.keys_seen_by(first + QUERIES) + KEYS - 1) / KEYS;

    auto start_copies = [&](int tile) {
        if (threadIdx.x != 0 || tile >= tiles) return;
        Barrier& full = shared.full[tile % STAGES];
        full.arrive_and_expect(2 * sizeof(Tile<KEYS>) + (tile == 0 ? sizeof(shared.q) : 0));
        if (tile == 0) load_tile(shared.q, maps.q, p, head, first, full);
        load_tile(shared.k[tile % STAGES], maps.k, p, head, tile * KEYS, full);
        load_tile(shared.v[tile % STAGES], maps.v, p, head, tile * KEYS, full);
    };
    if (threadIdx.x < STAGES) shared.full[threadIdx.x].init(1);
    __syncthreads();  // The barriers are ready.
    for (int tile = 0; tile < STAGES; tile++) start_copies(tile);

    const int y = threadIdx.x / WARP_SIZE * WARP_ROWS;
    WarpSoftmax softmax(head, first + y);
    float sums[HEAD / 2] = {};
#pragma unroll 1
    for (int tile = 0; tile < tiles; tile++) {
        shared.full[tile % STAGES].wait(tile / STAGES % 2);
        float dots[KEYS / 2];
        start_dots(dots, shared.q, threadIdx.x / WARPGROUP * WARPGROUP_ROWS, shared.k[tile % STAGES]);
        wait_for(dots);

        softmax.weigh(dots, p, tile * KEYS, tile == tiles - 1);
        scale_rows(sums, softmax.shrink);
        Operand<KEYS> weights;
        round_pairs(weights, dots);
        start_weighted(sums, weights, shared.v[tile % STAGES]);
        wait_for(sums);
        __syncthreads();  // Both warpgroups are done with the stage, so it may be filled again.
        start_copies(tile + STAGES);
    }
    softmax.finish(sums, p, log_sum_exp);
    store_through(shared.q, y, sums, maps.out, p, head, first);
    wait_for_stores<0>();  // Shared memory must outlive the stores that read it.
}
