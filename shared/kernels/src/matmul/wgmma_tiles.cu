// 16-bit products on Hopper: TMA fills a ring of tiles, and a warpgroup for each 64 rows multiplies them by wgmma. The
// lesson tensor_cores builds up to this scheme; here the tile, the layouts and the cluster are the host's choice.
//
// A tile of fewer than 64 rows is for a C that has no more. wgmma still reads 64, and the sums of the rest are dropped.
// The blocks of a cluster take tiles one above the other (CLUSTER_M), and each fetches a share of B for all, or side by
// side (CLUSTER_N), and share A.
//
// Launch: persistent clusters, a block for each multiprocessor at most, with a warpgroup more than the consumers and
// sizeof(Shared) of dynamic shared memory.

#define CONSUMER_GROUPS ((TILE_M + 63) / 64)
#define BF16 (IN == 2)
#include "boxes.cuh"
#include "epilogue.cuh"
#include "ring.cuh"

constexpr int CLUSTER = CLUSTER_M * CLUSTER_N, TILE_K = TILE_BYTES / sizeof(In);

// A or B: its tile of ROWS x 64 in shared memory. If k runs DOWN it, the tile is panels of 64 x 64.
template <int ROWS, bool DOWN, int SHARERS>
struct Side {
    static constexpr int PANEL = TILE_K * TILE_BYTES, PANELS = (ROWS + TILE_K - 1) / TILE_K;
    char bytes[DOWN ? PANELS * PANEL : ROWS * TILE_BYTES];

    // Starts to fetch the share of the block of this rank among the SHARERS.
    __device__ __forceinline__ void load(const TensorMap& map, int matrix, int row0, int k0, int rank, Barrier& full) {
        const int line = rank * ((DOWN ? TILE_K : ROWS) / SHARERS);
        char* share = bytes + line * TILE_BYTES;
        if constexpr (DOWN) {
#pragma unroll
            for (int i = 0; i < PANELS; i++) {
                load_box<SHARERS>(share + i * PANEL, map, matrix, k0 + line, (row0 + i * TILE_K) * sizeof(In), full);
            }
        } else {
            load_box<SHARERS>(share, map, matrix, row0 + line, k0 * sizeof(In), full);
        }
    }

    // For wgmma: its rows from a multiple of 64, and what to add to that for each 16 along k.
    __device__ unsigned long long describe_from(int row) const {
        return DOWN ? describe_panels(bytes + row * TILE_BYTES, PANEL) : describe(bytes + row * TILE_BYTES);
    }
    static constexpr int NEXT_16 = (DOWN ? 16 * TILE_BYTES : STEP_BYTES) / 16;
};

struct Stage {
    Side<TILE_M, A_DOWN, CLUSTER_N> a;
    Side<TILE_N, B_DOWN, CLUSTER_M> b;
};
using Stages = Ring<Stage, SLOTS, CLUSTER>;

struct Shared {
    Stages ring;
    Boxes boxes[CONSUMER_WARPS];
};

// Each output has a map for its full boxes, and one for the narrow box that may end a tile.
struct Maps {
    TensorMap a, b;
#if C_BY_TMA
    TensorMap c[2];
#ifdef KEEP
    TensorMap side[2];
#endif
#endif
};

// Calls work(piece) for each of this block's pieces.
template <class Work>
__device__ __forceinline__ void for_each_piece(const Schedule& schedule, Work work) {
    const int y = blockIdx.x % CLUSTER_M * TILE_M, x = blockIdx.x % CLUSTER_N * TILE_N;
    for (unsigned job = blockIdx.x / CLUSTER; job < schedule.jobs(); job += gridDim.x / CLUSTER) {
        schedule.for_each_piece(job, [&](Piece piece) {
            piece.row0 += y, piece.col0 += x;
            if (piece.parking) piece.parking += y * schedule.cols + x;
            work(piece);
        });
    }
}

__device__ __forceinline__ void produce(Stages& ring, const Maps& maps, const Factors& in, const Schedule& schedule) {
    Stages::Cursor at;
    for_each_piece(schedule, [&](const Piece& piece) {
        // A matrix that serves the whole batch has a map of one.
        const int of_a = in.a.batch ? piece.matrix : 0, of_b = in.b.batch ? piece.matrix : 0;
#pragma unroll 1
        for (int step = piece.first_step; step < piece.first_step + piece.steps; step++) {
            ring.fill(at, sizeof(Stage), [&](Stage& stage, Barrier& full) {
                stage.b.load(maps.b, of_b, piece.col0, step * TILE_K, blockIdx.x % CLUSTER_M, full);
                stage.a.load(maps.a, of_a, piece.row0, step * TILE_K, blockIdx.x % CLUSTER_N, full);
            });
        }
    });
}

__device__ __forceinline__ void multiply(float (&sums)[TILE_N / 2], Stages& ring, Stages::Cursor& at, int steps,
                                         int warp) {
    // Starting the next product before the last has ended keeps the tensor cores busy, but holds a stage for longer. A
    // short ring cannot spare one, and its large tiles need none: while one consumer waits, the other works.
    constexpr bool OVERLAP = (SLOTS > 4 || CONSUMERS == 1) != (KNOB & 1);
    int last = 0, step = 0;
    // A loop that might not run at all would make ptxas copy the sums, and wait for every product to do so.
#pragma unroll 1
    do {
        const int taken = ring.take(at);
        const Stage& stage = ring.slots[taken];
        const unsigned long long a = stage.a.describe_from(warp / 4 * WARPGROUP_ROWS), b = stage.b.describe_from(0);
        start_steps<TILE_K / 16>([&](int i) {
            wgmma<A_DOWN, B_DOWN>(Half{}, sums, a + i * stage.a.NEXT_16, b + i * stage.b.NEXT_16, step > 0 || i > 0);
        });
        wait_for_products<OVERLAP>();
        if (!OVERLAP || step > 0) ring.release(OVERLAP ? last : taken);
        last = taken;
    } while (++step < steps);
    wait_for_products(sums);
    if (OVERLAP) ring.release(last);
}

#if C_BY_TMA
// Sends a warp's rows out, after `apply` has had each pair of sums.
template <class Apply>
__device__ __forceinline__ void send(const float (&sums)[TILE_N / 2], Boxes& boxes, const TensorMap (&maps)[2],
                                     int matrix, int row0, int col0, Apply apply) {
    using Out = Format<OUT>::Bits;
    auto finish = [&](float left, float right, int y, int x) {
        float values[2] = {left, right};
        apply(values, row0 + y, col0 + x);
        const auto rounded = Neighbours<OUT, 2>::rounded(values);
        Pair<Out> pair;
        memcpy(&pair, &rounded, sizeof pair);
        return pair;
    };
    store_in_boxes<Out>(sums, boxes, finish, [&](const char* box, int x, bool is_narrow) {
        store_box(maps[is_narrow], matrix, row0, (col0 + x) * sizeof(Out), box);
    });
}
#endif

// Finishes, or parks, the rows of one warp. They start at row `top` of the tile.
__device__ __forceinline__ void finish(float (&sums)[TILE_N / 2], Boxes& boxes, const Maps& maps,
                                       const Schedule& schedule, const Epilogue& epilogue, const Piece& piece,
                                       int top) {
    auto place_of = [&](int i) { return int2{place_of_pair(i).x, top + place_of_pair(i).y}; };
#if C_BY_TMA
    const int row0 = piece.row0 + top;
    if (piece.parking) return epilogue.finish<2>(schedule, piece, sums, place_of);
    auto linear = [&](float (&values)[2], int row, int col) { epilogue.apply_linear(values, row, col); };
#ifdef KEEP
    send(sums, boxes, maps.side, piece.matrix, row0, piece.col0, linear);
#endif
    send(sums, boxes, maps.c, piece.matrix, row0, piece.col0, [&](float (&values)[2], int row, int col) {
        linear(values, row, col);
        epilogue.apply_rest(values, piece.matrix, row, col);
    });
#else
    epilogue.finish<2>(schedule, piece, sums, place_of);
#endif
}

__device__ __forceinline__ void consume(Shared& shared, const Maps& maps, const Schedule& schedule,
                                        const Epilogue& epilogue, int warp) {
    const int lane = threadIdx.x % WARP_SIZE, top = warp * WARP_ROWS;
    Stages::Cursor at;
    float sums[TILE_N / 2] = {};
    for_each_piece(schedule, [&](const Piece& piece) {
        const int row0 = piece.row0 + top;
        constexpr int LINE = TILE_BYTES / sizeof(Format<OUT>::Bits);
        for (int x = lane / WARP_ROWS * LINE; x < TILE_N; x += 2 * LINE) {
            epilogue.prefetch(piece.matrix, row0 + lane % WARP_ROWS, piece.col0 + x);
        }
        multiply(sums, shared.ring, at, piece.steps, warp);
        if (row0 < epilogue.m) finish(sums, shared.boxes[warp], maps, schedule, epilogue, piece, top);
    });
    wait_for_stores<0>();  // The boxes must outlive the stores that read them.
}

#if CLUSTER_M * CLUSTER_N > 1
#define CLUSTERED __cluster_dims__(CLUSTER, 1, 1)
#else
#define CLUSTERED
#endif

extern "C" __global__ void CLUSTERED __launch_bounds__((1 + CONSUMERS) * WARPGROUP, 1)
    wgmma_tiles(Factors in, Schedule schedule, Epilogue epilogue, const __grid_constant__ Maps maps) {
    Shared& shared = dynamic_shared<Shared>();
    if (threadIdx.x / WARP_SIZE == 1 && threadIdx.x % WARP_SIZE < sizeof(Maps) / sizeof(TensorMap)) {
        prefetch_map((&maps.a)[threadIdx.x % WARP_SIZE]);
    }
    shared.ring.init();
    CLUSTER > 1 ? sync_cluster() : __syncthreads();  // Every block's barriers are ready.
    announce_fix_up();

    take_roles<CONSUMERS == 3 ? 32 : 40>([&] { produce(shared.ring, maps, in, schedule); },
                                         [&](int warp) { consume(shared, maps, schedule, epilogue, warp); });
    if constexpr (CLUSTER > 1) {
        __syncwarp();
        sync_cluster();  // No block leaves while another may still arrive at its barriers.
    }
}
