// New: Hopper's copy engine does the gathering. In its im2col mode, TMA is given one window's corner and one tap. It
// walks on from window to window, along rows, down images and into the next image, and copies that tap's channels from
// each, with zeros for the padding. One instruction fetches a tile of A, and no thread computes an address.
//
// The rest is the scheme of tensor_cores' hopper_loop.cuh: a producer, two consumers, and clusters of two blocks that
// share the weights. Its tile is turned on its side, because layers have many more pixels than filters.
//
// Launch: an even number of blocks, one a multiprocessor, of 384 threads with 227 KiB of dynamic shared memory.

#include "channels_last.cuh"
#include "hopper_loop.cuh"

// The variant whose tiles are 128 wide, for its way of storing them.
using Loop = HopperLoop<Half, true>;
constexpr int PIXELS = 256, FILTERS = Loop::TILE_N, STAGES = 4;
// Each consumer does this many products of 64 pixels.
constexpr int PARTS = PIXELS / CONSUMERS / WARPGROUP_ROWS;

struct Stage {
    char x[PIXELS * TILE_BYTES], w[FILTERS * TILE_BYTES];
};
struct Shared {
    Stage ring[STAGES];
    char boxes[Loop::WARPS][Loop::BOXES][Loop::WARP_ROWS * TILE_BYTES];
    Barrier full[STAGES], empty[STAGES];
};

// Starts to copy 128 bytes of channels, from `byte`, at tap (r, s) of PIXELS windows. The first starts at (top, left).
__device__ __forceinline__ void load_windows(void* tile, const TensorMap& map, int image, int top, int left, int r,
                                             int s, int byte, Barrier& landed) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};"
        :
        : "r"(shared_address(tile)), "l"(&map), "r"(byte), "r"(left), "r"(top), "r"(image),
          "r"(shared_address(&landed)), "h"(static_cast<unsigned short>(s)), "h"(static_cast<unsigned short>(r))
        : "memory");
}

// Calls body(first pixel, first filter) for each of this block's tiles.
template <class Body>
__device__ __forceinline__ void for_each_tile(const Operands& in, Body body) {
    const int across = divide_up(in.n, FILTERS), count = divide_up(in.m, CLUSTER * PIXELS) * across;
    for (int tile = blockIdx.x / CLUSTER; tile < count; tile += gridDim.x / CLUSTER) {
        body((tile / across * CLUSTER + blockIdx.x % CLUSTER) * PIXELS, tile % across * FILTERS);
    }
}

// Producer and consumers each count the stages that have gone by. That says which is next, and on which trip round the
// ring. Where a pixel's last 128 bytes are not full, x arrives as zeros, which cancel the next tap's weights.
__device__ __forceinline__ void produce(Shared& shared, const TensorMaps& maps, const Layer& layer,
                                        const Operands& in) {
    const int share = blockIdx.x % CLUSTER * (FILTERS / CLUSTER), bytes = pixel_bytes(layer);
    unsigned done = 0;
    for_each_tile(in, [&](int pixel, int filter) {
        const Index at(min(pixel, in.m - 1), 1, layer.out);
        for (int r = 0, tap = 0; r < layer.window.rows; r++) {
            for (int s = 0; s < layer.window.cols; s++, tap++) {
                for (int byte = 0; byte < bytes; byte += TILE_BYTES, done++) {
                    Stage& stage = shared.ring[done % STAGES];
                    Barrier& full = shared.full[done % STAGES];
                    shared.empty[done % STAGES].wait(done / STAGES % 2 ^ 1);  // Both blocks have read the last trip's.
                    full.arrive_and_expect(sizeof(Stage));                    // Half of w comes from the other block.
                    load_windows(stage.x, maps.a, at.outer, layer.top_of(at.row), layer.left_of(at.col), r, s, byte,
                                 full);
                    multicast_box<CLUSTER>(stage.w + share * TILE_BYTES, maps.b, filter + share, tap * bytes + byte,
                                           full);
                }
            }
        }
    });
}

__device__ __forceinline__ void consume(Shared& shared, const TensorMaps& maps, const Layer& layer, const Operands& in,
                                        unsigned short* y, AddBias epilogue) {
    // The shuffle tells the compiler that all lanes agree, so it works out the descriptors once for the warp.
    const int warp = __shfl_sync(~0u, (threadIdx.x - WARPGROUP) / 32, 0), lane = threadIdx.x % 32;
    const int top = warp / 4 * PARTS * WARPGROUP_ROWS;
    const int steps = layer.window.area() * divide_up(pixel_bytes(layer), TILE_BYTES);
    unsigned done = 0;
    float sums[PARTS][FILTERS / 2] = {};
    for_each_tile(in, [&](int pixel, int filter) {
#pragma unroll 1
        for (int step = 0; step < steps; step++, done++) {
            const Stage& stage = shared.ring[done % STAGES];
            shared.full[done % STAGES].wait(done / STAGES % 2);
#pragma unroll
            for (int i = 0; i < PARTS; i++) {
                start_product<Half>(sums[i], stage.x + (top + i * WARPGROUP_ROWS) * TILE_BYTES, stage.w, step > 0);
            }
#pragma unroll
            for (int i = 0; i < PARTS; i++) wait_for_products(sums[i]);
            if (lane < CLUSTER) shared.empty[done % STAGES].arrive_in_block(lane);
        }
#pragma unroll
        for (int i = 0; i < PARTS; i++) {
            const int first = pixel + top + i * WARPGROUP_ROWS + warp % 4 * Loop::WARP_ROWS;
            if (has_map(y, in.n)) {
                Loop::store_by_tma<unsigned short>(sums[i], shared.boxes[warp], maps.c, first, filter, epilogue);
            } else {
                store_sums(sums[i], y, in, first, filter, epilogue);
            }
        }
    });
    wait_for_stores<0>();  // The boxes must outlive the stores that read them.
}

HOPPER_KERNEL tma_im2col(const __grid_constant__ TensorMaps maps, Layer layer, const Float* bias, unsigned short* y) {
    Shared& shared = dynamic_shared<Shared>();
    const Operands in = as_product(layer, nullptr, nullptr);  // The maps have the addresses.
    if (threadIdx.x < STAGES) {
        shared.full[threadIdx.x].init(1);
        shared.empty[threadIdx.x].init(CLUSTER * Loop::WARPS);
    }
    sync_cluster();  // Both blocks' barriers are ready.

    if (threadIdx.x < WARPGROUP) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 56;");
        if (threadIdx.x == 0) produce(shared, maps, layer, in);
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 224;");
        consume(shared, maps, layer, in, y, AddBias{bias, layer.filters});
    }
    __syncwarp();
    sync_cluster();  // Neither block leaves while the other may still arrive at its barriers.
}
