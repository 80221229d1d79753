// The main loop for Hopper. It serves every type of element.
//
//     producer  -- TMA -->  ring of stages  -- wgmma -->  two consumers  -->  boxes  -- TMA -->  C
//         ^                       | full                       |
//         +-----------------------|----------- empty ----------+
//
// Launch: an even number of blocks, one a multiprocessor, of 384 threads with 227 KiB of dynamic shared memory.
#pragma once

#include "boxes.cuh"
#include "ring.cuh"

// The blocks of a cluster take tiles of C that lie one above the other, and so need the same tiles of B.
constexpr int CLUSTER = 2;
#define HOPPER_KERNEL \
    extern "C" __global__ void __cluster_dims__(CLUSTER, 1, 1) __launch_bounds__((1 + CONSUMERS) * WARPGROUP, 1)

// With PROMOTE, the tensor cores sum one tile at a time and ordinary additions do the rest: see split_precision. That
// takes two sets of sums, so tiles are half as wide.
template <class Element, bool PROMOTE = false>
struct HopperLoop {
    using Sum = typename Element::Sum;
    static constexpr int TILE_M = CONSUMERS * WARPGROUP_ROWS, TILE_N = PROMOTE ? 128 : 256;
    static constexpr int STAGES = PROMOTE ? 6 : 4;

    struct Stage {
        char a[TILE_M * TILE_BYTES], b[TILE_N * TILE_BYTES];
    };
    using Stages = Ring<Stage, STAGES, CLUSTER>;
    struct Shared {
        Stages ring;  // First, since even an offset to add shows in the time of a loop that promotes.
        alignas(1024) Boxes boxes[CONSUMER_WARPS];  // Pieces of C on their way out.
    };
    static_assert(sizeof(Shared) <= 227 * 1024);

    // Calls body(row0, col0) for each of this block's tiles.
    template <class Body>
    static __device__ __forceinline__ void for_each_tile(const Operands& in, Body body) {
        const Tiles<CLUSTER * TILE_M, TILE_N> tiles(in);
        for (int number = blockIdx.x / CLUSTER; number < tiles.count(); number += gridDim.x / CLUSTER) {
            const int2 corner = tiles.corner(number);
            body(corner.y + blockIdx.x % CLUSTER * TILE_M, corner.x);
        }
    }

    // One thread runs this. It is already fetching the next tile of C while the consumers write out the last.
    static __device__ __forceinline__ void produce(Shared& shared, const TensorMaps& maps, const Operands& in) {
        const int share_of_b = blockIdx.x % CLUSTER * (TILE_N / CLUSTER);
        typename Stages::Cursor at;
        for_each_tile(in, [&](int row0, int col0) {
            for (int byte = 0; byte < in.row_bytes; byte += TILE_BYTES) {
                // The rest of B comes from the other block.
                shared.ring.fill(at, sizeof(Stage), [&](Stage& stage, Barrier& full) {
                    load_box(stage.a, maps.a, row0, byte, full);
                    multicast_box<CLUSTER>(stage.b + share_of_b * TILE_BYTES, maps.b, col0 + share_of_b, byte, full);
                });
            }
        });
    }

    // While one consumer waits for its product, the other keeps the tensor cores busy.
    template <class Out, class Epilogue>
    static __device__ __forceinline__ void consume(Shared& shared, const TensorMaps& maps, const Operands& in, Out* c,
                                                   Epilogue epilogue, int warp) {
        const int y = warp / 4 * WARPGROUP_ROWS;
        typename Stages::Cursor at;
        Sum product[TILE_N / 2] = {};
        for_each_tile(in, [&](int row0, int col0) {
            Sum promoted[TILE_N / 2] = {};
#pragma unroll 1
            for (int byte = 0; byte < in.row_bytes; byte += TILE_BYTES) {
                const int taken = shared.ring.take(at);
                const Stage& stage = shared.ring.slots[taken];
                start_product<Element>(product, stage.a + y * TILE_BYTES, stage.b, !PROMOTE && byte > 0);
                wait_for_products(product);
                shared.ring.release(taken);
                if constexpr (PROMOTE) {
#pragma unroll
                    for (int i = 0; i < TILE_N / 2; i++) promoted[i] += product[i];
                }
            }
            const auto& sums = PROMOTE ? promoted : product;
            if (has_map(c, in.n)) {
                store_by_tma<Out>(sums, shared.boxes[warp], maps.c, row0 + warp * WARP_ROWS, col0, epilogue);
            } else {
                store_sums(sums, c, in, row0 + warp * WARP_ROWS, col0, epilogue);
            }
        });
        wait_for_stores<0>();  // The boxes must outlive the stores that read them.
    }

    template <class Out, class Epilogue>
    static __device__ __forceinline__ void run(const TensorMaps& maps, const Operands& in, Out* c, Epilogue epilogue) {
        Shared& shared = dynamic_shared<Shared>();
        shared.ring.init();
        sync_cluster();  // Both blocks' barriers are ready.
        take_roles<40>([&] { produce(shared, maps, in); },
                       [&](int warp) { consume(shared, maps, in, c, epilogue, warp); });
        __syncwarp();
        sync_cluster();  // Neither block leaves while the other may still arrive at its barriers.
    }
};
