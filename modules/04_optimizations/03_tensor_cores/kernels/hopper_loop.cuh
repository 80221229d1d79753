// The main loop for Hopper. It serves every type of element.
//
//     producer  -- TMA -->  ring of stages  -- wgmma -->  two consumers  -->  boxes  -- TMA -->  C
//         ^                       | full                       |
//         +-----------------------|----------- empty ----------+
//
// Launch: an even number of blocks, one a multiprocessor, of 384 threads with 227 KiB of dynamic shared memory.
#pragma once

#include "wgmma.cuh"

// The blocks of a cluster take tiles of C that lie one above the other, and so need the same tiles of B.
constexpr int CLUSTER = 2, CONSUMERS = 2;
#define HOPPER_KERNEL \
    extern "C" __global__ void __cluster_dims__(CLUSTER, 1, 1) __launch_bounds__((1 + CONSUMERS) * WARPGROUP, 1)

// With PROMOTE, the tensor cores sum one tile at a time and ordinary additions do the rest: see split_precision. That
// takes two sets of sums, so tiles are half as wide.
template <class Element, bool PROMOTE = false>
struct HopperLoop {
    using Sum = typename Element::Sum;
    static constexpr int TILE_M = CONSUMERS * WARPGROUP_ROWS, TILE_N = PROMOTE ? 128 : 256;
    static constexpr int STAGES = PROMOTE ? 6 : 4, BOXES = 2;
    static constexpr int WARPS = CONSUMERS * WARPGROUP / 32, WARP_ROWS = 16;

    struct Stage {
        char a[TILE_M * TILE_BYTES], b[TILE_N * TILE_BYTES];
    };
    struct Shared {
        Stage ring[STAGES];
        char boxes[WARPS][BOXES][WARP_ROWS * TILE_BYTES];  // Pieces of C on their way out.
        Barrier full[STAGES], empty[STAGES];
    };
    static_assert(sizeof(Shared) <= 227 * 1024);

    // A place in the ring, and whether this is an even or an odd trip round it.
    struct Cursor {
        int stage = 0, parity = 0;
        __device__ void advance() {
            if (++stage == STAGES) stage = 0, parity ^= 1;
        }
    };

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
        Cursor at;
        for_each_tile(in, [&](int row0, int col0) {
            for (int byte = 0; byte < in.row_bytes; byte += TILE_BYTES, at.advance()) {
                Stage& stage = shared.ring[at.stage];
                Barrier& full = shared.full[at.stage];
                shared.empty[at.stage].wait(at.parity ^ 1);  // Both blocks have read what the last trip left here.
                full.arrive_and_expect(sizeof(Stage));       // The rest of B comes from the other block.
                load_box(stage.a, maps.a, row0, byte, full);
                multicast_box<CLUSTER>(stage.b + share_of_b * TILE_BYTES, maps.b, col0 + share_of_b, byte, full);
            }
        });
    }

    // While one consumer waits for its product, the other keeps the tensor cores busy.
    template <class Out, class Epilogue>
    static __device__ __forceinline__ void consume(Shared& shared, const TensorMaps& maps, const Operands& in, Out* c,
                                                   Epilogue epilogue) {
        // The shuffle tells the compiler that all lanes agree, so it works out the descriptors once for the warp.
        const int warp = __shfl_sync(~0u, (threadIdx.x - WARPGROUP) / 32, 0), lane = threadIdx.x % 32;
        const int y = warp / 4 * WARPGROUP_ROWS;
        Cursor at;
        Sum product[TILE_N / 2] = {};
        for_each_tile(in, [&](int row0, int col0) {
            Sum promoted[TILE_N / 2] = {};
#pragma unroll 1
            for (int byte = 0; byte < in.row_bytes; byte += TILE_BYTES, at.advance()) {
                const Stage& stage = shared.ring[at.stage];
                shared.full[at.stage].wait(at.parity);
                start_product<Element>(product, stage.a + y * TILE_BYTES, stage.b, !PROMOTE && byte > 0);
                wait_for_products(product);
                if (lane < CLUSTER) shared.empty[at.stage].arrive_in_block(lane);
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

    // A warp hands its rows to TMA, 128 bytes of each at a time, and does not wait for them to reach C.
    template <class Out, class Epilogue>
    static __device__ __forceinline__ void store_by_tma(const Sum (&sums)[TILE_N / 2],
                                                        char (&boxes)[BOXES][WARP_ROWS * TILE_BYTES],
                                                        const TensorMap& map, int row0, int col0, Epilogue epilogue) {
        constexpr int BOX_COLS = TILE_BYTES / sizeof(Out);
        static_assert(TILE_N / BOX_COLS % BOXES == 0, "the next tile starts with the first box again");
#pragma unroll
        for (int left = 0; left < TILE_N; left += BOX_COLS) {
            char* box = boxes[left / BOX_COLS % BOXES];
            wait_for_stores<BOXES - 1>();
            __syncwarp();  // Lane 0 has seen the last store from this box finish.
#pragma unroll
            for (int i = 0; i < BOX_COLS / 2; i += 2) {
                const int2 place = place_of_pair(i);
                *reinterpret_cast<Pair<Out>*>(box + swizzled(place.y, place.x * sizeof(Out))) =
                    epilogue(sums[left / 2 + i], sums[left / 2 + i + 1], row0 + place.y, col0 + left + place.x);
            }
            publish_to_tma();
            __syncwarp();  // The box is full.
            if (threadIdx.x % 32 == 0) store_box(map, row0, (col0 + left) * sizeof(Out), box);
        }
    }

    template <class Out, class Epilogue>
    static __device__ __forceinline__ void run(const TensorMaps& maps, const Operands& in, Out* c, Epilogue epilogue) {
        Shared& shared = dynamic_shared<Shared>();
        if (threadIdx.x < STAGES) {
            shared.full[threadIdx.x].init(1);
            shared.empty[threadIdx.x].init(CLUSTER * WARPS);
        }
        sync_cluster();  // Both blocks' barriers are ready.

        // The producer gives up most of its registers, so that the consumers can have more than their share.
        if (threadIdx.x < WARPGROUP) {
            asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
            if (threadIdx.x == 0) produce(shared, maps, in);
        } else {
            asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
            consume(shared, maps, in, c, epilogue);
        }
        __syncwarp();
        sync_cluster();  // Neither block leaves while the other may still arrive at its barriers.
    }
};
