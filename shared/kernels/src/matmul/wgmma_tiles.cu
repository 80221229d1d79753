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
#include "strips.cuh"

constexpr int CLUSTER = CLUSTER_M * CLUSTER_N, TILE_K = TILE_BYTES / sizeof(In);

// TMA is several times slower at filling in zeros than at copying. So a box that the matrix's edge cuts short has a map
// of its own, as has the narrow panel that may end a tile. What they leave unfilled reaches only sums that are dropped.
struct SideMaps {
    TensorMap whole, at_edge, narrow;
};

// A or B: its tile of ROWS x 64 in shared memory. If k runs DOWN it, the tile is panels of 64 x 64.
template <int ROWS, bool DOWN, int SHARERS>
struct Side {
    static constexpr int PANEL = TILE_K * TILE_BYTES, PANELS = (ROWS + TILE_K - 1) / TILE_K;
    char bytes[DOWN ? PANELS * PANEL : ROWS * TILE_BYTES];

    // The bytes that land, where the matrix has this many rows `left` from the tile's first. A line of a box is a
    // multiple of 16 bytes.
    static __device__ int arriving(int left) {
        const int rows = max(0, min(left, ROWS));
        return (DOWN ? (rows + 7) / 8 * 8 : rows) * TILE_BYTES;
    }

    // Starts to fetch the share of the block of this rank among the SHARERS.
    __device__ __forceinline__ void load(const SideMaps& maps, int matrix, int row0, int left, int k0, int rank,
                                         Barrier& full) {
        constexpr int SHARE = (DOWN ? TILE_K : ROWS) / SHARERS;
        const int line = rank * SHARE;
        char* share = bytes + line * TILE_BYTES;
        if constexpr (DOWN) {
#pragma unroll
            for (int x = 0; x < ROWS; x += TILE_K) {
                const int width = ROWS - x < TILE_K ? ROWS - x : TILE_K;
                const TensorMap& map = left - x < width ? maps.at_edge : width < TILE_K ? maps.narrow : maps.whole;
                if (x < left)
                    load_box<SHARERS>(share + x * TILE_BYTES, map, matrix, k0 + line, (row0 + x) * sizeof(In), full);
            }
        } else if (line < left) {
            const TensorMap& map = left - line < SHARE ? maps.at_edge : maps.whole;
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
    BoxesOf<BOX_TURNS> boxes[CONSUMER_WARPS];
};

// Each output has a map for its full boxes, and one for the narrow box that may end a tile.
struct Maps {
    SideMaps a, b;
#if C_BY_TMA
    TensorMap c[2];
#ifdef KEEP
    TensorMap side[2];
#endif
#endif
};

// The first use of the ring waits for this, and for the kernel before.
__device__ __forceinline__ void wait_for_start() {
    if constexpr (CLUSTER > 1) {
        wait_for_cluster();
    } else {
        asm volatile("bar.sync 0;" ::: "memory");
    }
    wait_for_last_kernel();
}

// Calls work(piece, is_first) for each of this block's pieces. There is at least one.
template <class Work>
__device__ __forceinline__ void for_each_piece(const Schedule& schedule, Work work) {
    const int y = blockIdx.x % CLUSTER_M * TILE_M, x = blockIdx.x % CLUSTER_N * TILE_N;
    bool is_first = true;
    for (unsigned job = blockIdx.x / CLUSTER; job < schedule.jobs(); job += gridDim.x / CLUSTER) {
        schedule.for_each_piece(job, [&](Piece piece) {
            piece.row0 += y, piece.col0 += x;
            if (piece.parking) piece.parking += y * schedule.cols + x;
            work(piece, is_first);
            is_first = false;
        });
    }
}

__device__ __forceinline__ void produce(Stages& ring, const Maps& maps, const Factors& in, const Schedule& schedule) {
    Stages::Cursor at;
    for_each_piece(schedule, [&](const Piece& piece, bool is_first) {
        if (is_first) wait_for_start();
        // A matrix that serves the whole batch has a map of one.
        const int of_a = in.a.batch ? piece.matrix : 0, of_b = in.b.batch ? piece.matrix : 0;
        const int rows_left = in.m - piece.row0, cols_left = in.n - piece.col0;
        const int bytes = decltype(Stage::a)::arriving(rows_left) + decltype(Stage::b)::arriving(cols_left);
        if (is_elected()) {
            Stages::Cursor own = at;
#pragma unroll 1
            for (int step = piece.first_step; step < piece.first_step + piece.steps; step++) {
                ring.fill(own, bytes, [&](Stage& stage, Barrier& full) {
                    stage.b.load(maps.b, of_b, piece.col0, cols_left, step * TILE_K, blockIdx.x % CLUSTER_M, full);
                    stage.a.load(maps.a, of_a, piece.row0, rows_left, step * TILE_K, blockIdx.x % CLUSTER_N, full);
                });
            }
        }
        __syncwarp();
        const unsigned passed = at.stage + piece.steps;
        at = {int(passed % SLOTS), at.parity ^ int(passed / SLOTS % 2)};
    });
    if constexpr (CLUSTER > 1) ring.drain(at);
}

__device__ __forceinline__ void multiply(float (&sums)[TILE_N / 2], Stages& ring, Stages::Cursor& at, int steps,
                                         int warp) {
    // Starting the next product before the last has ended keeps the tensor cores busy, but holds a stage for longer. A
    // short ring cannot spare one, and its large tiles need none: while one consumer waits, the other works.
    constexpr bool OVERLAP = SLOTS > 4 || CONSUMERS == 1;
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
__device__ __forceinline__ void send(const float (&sums)[TILE_N / 2], BoxesOf<BOX_TURNS>& boxes,
                                     const TensorMap (&maps)[2], int matrix, int row0, int col0, Apply apply) {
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
__device__ __forceinline__ void finish(float (&sums)[TILE_N / 2], BoxesOf<BOX_TURNS>& boxes, const Maps& maps,
                                       const Schedule& schedule, const Epilogue& epilogue, const Piece& piece, int top,
                                       Strips& strips) {
    auto place_of = [&](int i) { return int2{place_of_pair(i).x, top + place_of_pair(i).y}; };
    auto& stage = reinterpret_cast<RowStage&>(boxes);
    if (piece.parking) {
        // Past C's last column the sums come from bytes that TMA left unfilled, and nothing undefined should be stored.
        if (piece.col0 + TILE_N > epilogue.n) {
            for_each_run<2>(sums, place_of, [&](float (&pair)[2], int, int x) {
                for (int i = 0; i < 2; i++) pair[i] = piece.col0 + x + i < epilogue.n ? pair[i] : 0;
            });
        }
        return epilogue.finish<2>(schedule, piece, sums, place_of);
    }
#if C_BY_TMA
    // TMA stores 16 bytes at a time, and would overrun a row that is RAGGED: one that ends within them.
    if (C_RAGGED && piece.col0 + TILE_N > epilogue.n) {
        wait_for_stores<0>();
        __syncwarp();  // Lane 0 has seen the boxes fall free.
        return epilogue.finish_fragments(piece, sums, top, 0, stage);
    }
    const int row0 = piece.row0 + top;
    auto linear = [&](float (&values)[2], int row, int col) { epilogue.apply_linear(values, row, col); };
#ifdef KEEP
    send(sums, boxes, maps.side, piece.matrix, row0, piece.col0, linear);
#endif
    send(sums, boxes, maps.c, piece.matrix, row0, piece.col0, [&](float (&values)[2], int row, int col) {
        linear(values, row, col);
        if constexpr (BY_STRIPS) {
            epilogue.apply_rest(values, [&](float (&others)[2], const Matrices<OUT>&) { strips.take(others); });
        } else {
            epilogue.apply_rest(values, piece.matrix, row, col);
        }
    });
#else
    epilogue.finish_fragments(piece, sums, top, 0, stage);
#endif
}

__device__ __forceinline__ void consume(Shared& shared, const Maps& maps, const Schedule& schedule,
                                        const Epilogue& epilogue, int warp) {
    const int lane = threadIdx.x % WARP_SIZE, top = warp * WARP_ROWS;
    Stages::Cursor at;
    float sums[TILE_N / 2] = {};
    for_each_piece(schedule, [&](const Piece& piece, bool is_first) {
        if (is_first) wait_for_start();
        const int row0 = piece.row0 + top;
        constexpr int LINE = TILE_BYTES / sizeof(Format<OUT>::Bits);
#pragma unroll
        for (int left = 0; left < TILE_N; left += 2 * LINE) {
            const int x = left + lane / WARP_ROWS * LINE;
            if (x < TILE_N) epilogue.prefetch(piece.matrix, row0 + lane % WARP_ROWS, piece.col0 + x);
        }
        const int rows_read = piece.parking ? 0 : epilogue.m;
        Strips strips(epilogue.other(), piece.matrix, row0, piece.col0, rows_read, epilogue.n);
        multiply(sums, shared.ring, at, piece.steps, warp);
        if (row0 < epilogue.m) finish(sums, shared.boxes[warp], maps, schedule, epilogue, piece, top, strips);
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
    // The shuffle tells the compiler that all lanes agree, so it keeps the loops' counters once for the warp.
    const int warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP_SIZE, 0), consumer = warp - WARPGROUP / WARP_SIZE;
    // In a small product the start counts. A warp can set up only one barrier at a time, so the consumers share them
    // out, while the producer finds its first tile.
    if (consumer >= 0 && is_elected()) {
#pragma unroll 1
        for (int i = consumer; i < sizeof(Maps) / sizeof(TensorMap); i += CONSUMER_WARPS)
            prefetch_map((&maps.a.whole)[i]);
#pragma unroll 1
        for (int slot = consumer; slot < SLOTS; slot += CONSUMER_WARPS) {
            shared.ring.full[slot].init_unpublished(1);
            shared.ring.empty[slot].init_unpublished(CLUSTER * CONSUMER_WARPS);
        }
        Barrier::publish();
    }
    __syncwarp();
    if constexpr (CLUSTER > 1) arrive_at_cluster();
    allow_next_kernel();

    share_registers<CONSUMERS >= 3 ? 32 : 40>(
        consumer < 0, [&] { warp == 0 ? produce(shared.ring, maps, in, schedule) : wait_for_start(); },
        [&] { consume(shared, maps, schedule, epilogue, consumer); });
}
