// New: Hopper's copy engine does the gathering. In its im2col mode, TMA is given one window's corner and one tap. It
// walks on from window to window, along rows, down images and into the next image, and copies that tap's channels from
// each, with zeros for the padding. One instruction fetches a tile of A, and no thread computes an address.
//
// The rest is the scheme of hopper_loop.cuh: a producer, two consumers, and clusters of two blocks that
// share the weights. Its tile is tall and not wide, because layers have many more pixels than filters.
//
// Launch: an even number of blocks, one a multiprocessor, of 384 threads with 227 KiB of dynamic shared memory.

#include "channels_last.cuh"
#include "hopper_loop.cuh"

// The host defines a tile of PIXELS x FILTERS, which is smaller where large ones would leave multiprocessors idle.
constexpr int STAGES = (192 << 10) / ((PIXELS + FILTERS) * TILE_BYTES);
// The consumers share out a tile's pixels, or if it has too few, its filters. Each does PARTS products of 64 x WIDTH.
constexpr bool SHARE_FILTERS = PIXELS == WARPGROUP_ROWS;
constexpr int PARTS = SHARE_FILTERS ? 1 : PIXELS / CONSUMERS / WARPGROUP_ROWS;
constexpr int WIDTH = SHARE_FILTERS ? FILTERS / CONSUMERS : FILTERS;

struct Stage {
    char x[PIXELS * TILE_BYTES], w[FILTERS * TILE_BYTES];
};
using Stages = Ring<Stage, STAGES, CLUSTER>;
struct Shared {
    Boxes boxes[CONSUMER_WARPS];  // Pieces of y on their way out.
    Stages ring;
};

// Calls body(first pixel, first filter) for each of this block's tiles.
template <class Body>
__device__ __forceinline__ void for_each_tile(const Operands& in, Body body) {
    const int across = divide_up(in.n, FILTERS), count = divide_up(in.m, CLUSTER * PIXELS) * across;
    for (int tile = blockIdx.x / CLUSTER; tile < count; tile += gridDim.x / CLUSTER) {
        body((tile / across * CLUSTER + blockIdx.x % CLUSTER) * PIXELS, tile % across * FILTERS);
    }
}

// Where a pixel's last 128 bytes are not full, x arrives as zeros, which cancel the next tap's weights.
__device__ __forceinline__ void produce(Shared& shared, const TensorMaps& maps, const Layer& layer,
                                        const Operands& in) {
    const int share = blockIdx.x % CLUSTER * (FILTERS / CLUSTER), bytes = pixel_bytes(layer);
    Stages::Cursor next;
    for_each_tile(in, [&](int pixel, int filter) {
        const Index at(min(pixel, in.m - 1), 1, layer.out);
        const int top = layer.top_of(at.row), left = layer.left_of(at.col);
        for (int r = 0, tap = 0; r < layer.window.rows; r++) {
            for (int s = 0; s < layer.window.cols; s++, tap++) {
                for (int byte = 0; byte < bytes; byte += TILE_BYTES) {
                    // Half of w comes from the other block.
                    shared.ring.fill(next, sizeof(Stage), [&](Stage& stage, Barrier& full) {
                        load_im2col_box(stage.x, maps.a, at.outer, top, left, r, s, byte, full);
                        multicast_box<CLUSTER>(stage.w + share * TILE_BYTES, maps.b, filter + share, tap * bytes + byte,
                                               full);
                    });
                }
            }
        }
    });
}

__device__ __forceinline__ void consume(Shared& shared, const TensorMaps& maps, const Layer& layer, const Operands& in,
                                        unsigned short* y, AddBias epilogue, int warp) {
    const int top = SHARE_FILTERS ? 0 : warp / 4 * PARTS * WARPGROUP_ROWS, left = SHARE_FILTERS ? warp / 4 * WIDTH : 0;
    const int steps = layer.window.area() * divide_up(pixel_bytes(layer), TILE_BYTES);
    Stages::Cursor next;
    float sums[PARTS][WIDTH / 2] = {};
    for_each_tile(in, [&](int pixel, int filter) {
        [[maybe_unused]] int last = 0;
#pragma unroll 1
        for (int step = 0; step < steps; step++) {
            const int taken = shared.ring.take(next);
            const Stage& stage = shared.ring.slots[taken];
#pragma unroll
            for (int i = 0; i < PARTS; i++) {
                start_product<Half>(sums[i], stage.x + (top + i * WARPGROUP_ROWS) * TILE_BYTES,
                                    stage.w + left * TILE_BYTES, step > 0);
            }
            if constexpr (PARTS == 1) {
                // So short a step would be mostly waiting, so its product runs on while the last stage is given back.
                wait_for_products<1>();
                if (step > 0) shared.ring.release(last);
                last = taken;
            } else {
#pragma unroll
                for (int i = 0; i < PARTS; i++) wait_for_products(sums[i]);
                shared.ring.release(taken);
            }
        }
        if constexpr (PARTS == 1) {
            wait_for_products(sums[0]);
            shared.ring.release(last);
        }
#pragma unroll
        for (int i = 0; i < PARTS; i++) {
            const int first = pixel + top + i * WARPGROUP_ROWS + warp % 4 * WARP_ROWS;
            if constexpr (!SHARE_FILTERS) {
                if (has_map(y, in.n)) {
                    store_by_tma<unsigned short>(sums[i], shared.boxes[warp], maps.c, first, filter, epilogue);
                    continue;
                }
            }
            store_sums(sums[i], y, in, first, filter + left, epilogue);
        }
    });
    wait_for_stores<0>();  // The boxes must outlive the stores that read them.
}

HOPPER_KERNEL tma_im2col(const __grid_constant__ TensorMaps maps, Layer layer, const Float* bias, unsigned short* y) {
    Shared& shared = dynamic_shared<Shared>();
    const Operands in = as_product(layer, nullptr, nullptr);  // The maps have the addresses.
    shared.ring.init();
    sync_cluster();  // Both blocks' barriers are ready.
    take_roles<56>([&] { produce(shared, maps, layer, in); },
                   [&](int warp) { consume(shared, maps, layer, in, y, AddBias{bias, layer.filters}, warp); });
    __syncwarp();
    sync_cluster();  // Neither block leaves while the other may still arrive at its barriers.
}
