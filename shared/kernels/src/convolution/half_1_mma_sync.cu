// Implicit GEMM on tensor cores, in BF16 or FP16. This is tensor_cores' mma.sync loop with one change: A's tiles are
// gathered from x. channels_last.cuh has the layout.
//
// Launch: 256 threads with 96 KiB of dynamic shared memory, for each 128 pixels x 128 filters.

#include "channels_last.cuh"
#include "mma_loop.cuh"

using Loop = MmaLoop<Half>;

// One thread's share of copying A: the same 16 bytes of four rows. Offsets count in those chunks of 16 bytes.
struct Windows {
    static constexpr int APART = Loop::THREADS / 8, COUNT = Loop::TILE / APART;
    const int y = threadIdx.x / 8, x = threadIdx.x % 8 * 16;
    Extent in;
    Divisor chunks, window_cols;
    Place corners[COUNT];

    __device__ Place in_x(unsigned image, int row, int col) const {
        return {((image * in.rows + row) * in.cols + col) * chunks.value, row, col};
    }

    __device__ Windows(const Layer& layer, int first, int pixels)
        : in(layer.in), chunks(pixel_bytes(layer) / 16), window_cols(layer.window.cols) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const Index at(min(first + y + i * APART, pixels - 1), 1, layer.out);
            corners[i] = in_x(at.outer, layer.top_of(at.row), layer.left_of(at.col));
        }
    }

    __device__ void start_copy(char* tile, const Operands& operands, int byte0) const {
        const int chunk = (byte0 + x) / 16, tap = chunk / chunks;
        const Place step = in_x(0, tap / window_cols, tap % window_cols) + offset(chunk % chunks);
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const Place place = corners[i] + step;
            copy_async<16>(tile + swizzled(y + i * APART, x), operands.a + size_t(place.offset) * 16,
                           (byte0 + x < operands.row_bytes) & in.holds(place.row, place.col));
        }
    }
};

extern "C" __global__ void __launch_bounds__(Loop::THREADS, 2)
    mma_sync(Layer layer, const char* x, const char* w, const Float* bias, unsigned short* y) {
    extern __shared__ __align__(128) char memory[];
    Loop::Stage* ring = reinterpret_cast<Loop::Stage*>(memory);
    const Operands in = as_product(layer, x, w);
    const int2 corner = Tiles<Loop::TILE, Loop::TILE>(in).corner(blockIdx.x);

    const Windows windows(layer, corner.y, in.m);
    auto start_copies = [&](int tile) {
        if (tile * TILE_BYTES < in.row_bytes) {
            Loop::Stage& stage = ring[tile % Loop::STAGES];
            windows.start_copy(stage.a, in, tile * TILE_BYTES);
            Loop::start_copy(stage.b, in.b, in.n, in.row_bytes, corner.x, tile * TILE_BYTES);
        }
        commit_copies();
    };
    for (int tile = 0; tile < Loop::STAGES - 1; tile++) start_copies(tile);

    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, down = Loop::TILE / Loop::WARP_M;
    const int top = warp % down * Loop::WARP_M, left = warp / down * Loop::WARP_N;
    const bool has_filters = corner.x + left < in.n;  // In a narrow layer, the other warps only copy.
    float sums[Loop::DOWN][Loop::ACROSS][4] = {};
#pragma unroll 1
    for (int tile = 0; tile * TILE_BYTES < in.row_bytes; tile++) {
        wait_for_copies<Loop::STAGES - 2>();
        __syncthreads();  // This tile has landed, and everyone has read the last, whose stage is filled next.
        start_copies(tile + Loop::STAGES - 1);
        if (has_filters) Loop::add_product(sums, ring[tile % Loop::STAGES], top, left);
    }
    if (!has_filters) return;

    const AddBias epilogue{bias, layer.filters};
#pragma unroll
    for (int i = 0; i < 2 * Loop::DOWN; i++) {
#pragma unroll
        for (int j = 0; j < Loop::ACROSS; j++) {
            const int pixel = corner.y + top + i * 8 + lane / 4, filter = corner.x + left + j * 8 + lane % 4 * 2;
            const float* pair = &sums[i / 2][j][i % 2 * 2];
            store_pair(y, in, pixel, filter, epilogue(pair[0], pair[1], pixel, filter));
        }
    }
}
