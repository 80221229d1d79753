// New: threads no longer carry the operands. One of them asks TMA for whole tiles, which arrive swizzled, and wgmma
// reads those from shared memory by itself.
//
// Launch: a row of blocks of 256 threads with 97 KiB of dynamic shared memory, one for each 128 x 128 tile of C.

#include "wgmma.cuh"

constexpr int TILE = 128, STAGES = 3;

struct Shared {
    char a[STAGES][TILE * TILE_BYTES], b[STAGES][TILE * TILE_BYTES];
    Barrier full[STAGES];
};

extern "C" __global__ void __launch_bounds__(2 * WARPGROUP, 2)
    wgmma_tma(const __grid_constant__ TensorMaps maps, Operands in, unsigned short* c) {
    Shared& shared = dynamic_shared<Shared>();
    const int2 corner = Tiles<TILE, TILE>(in).corner(blockIdx.x);
    const int tiles = (in.row_bytes + TILE_BYTES - 1) / TILE_BYTES;

    auto start_copies = [&](int tile) {
        if (threadIdx.x != 0 || tile >= tiles) return;
        const int stage = tile % STAGES;
        shared.full[stage].arrive_and_expect(2 * TILE * TILE_BYTES);
        load_box(shared.a[stage], maps.a, corner.y, tile * TILE_BYTES, shared.full[stage]);
        load_box(shared.b[stage], maps.b, corner.x, tile * TILE_BYTES, shared.full[stage]);
    };
    if (threadIdx.x < STAGES) shared.full[threadIdx.x].init(1);
    __syncthreads();  // The barriers are ready.
    for (int tile = 0; tile < STAGES; tile++) start_copies(tile);

    const int y = threadIdx.x / WARPGROUP * WARPGROUP_ROWS;
    float sums[TILE / 2] = {};
#pragma unroll 1
    for (int tile = 0; tile < tiles; tile++) {
        const int stage = tile % STAGES;
        shared.full[stage].wait(tile / STAGES % 2);
        start_product<Half>(sums, shared.a[stage] + y * TILE_BYTES, shared.b[stage], true);
        wait_for_products(sums);
        __syncthreads();  // Both warpgroups are done with the stage, so it may be filled again.
        start_copies(tile + STAGES);
    }
    store_sums(sums, c, in, corner.y + threadIdx.x / 32 * 16, corner.x, RoundTo<Half>{});
}
