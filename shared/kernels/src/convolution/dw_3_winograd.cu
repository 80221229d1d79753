// New: Winograd's steps, run backwards. Each step is linear, so its gradient is the same step with the matrix
// transposed. For a block of dy and its patch d of x:
//
//     dw = Gᵀ (Aᵀ block A ⊙ B d Bᵀ) G,   summed over all blocks before the transform back
//
//     dy  -- winograd_blocks  -->  dM, filters x blocks  --+
//                                                          +-- winograd_products -->  dU = dM · Vᵀ  -- winograd -->  dw
//     x   -- winograd_patches -->  V, channels x blocks  --+
//
// Deep products are cut as slices.cuh says. Shallow ones need no cutting, and go to products.cu with V transposed.
//
// Launch: a block for each tile, slice and point of the products; otherwise a thread for each element of dM or dU.

#include "definition.cuh"
#include "slices.cuh"
#include "winograd.cuh"

extern "C" __global__ void winograd_blocks(Layer layer, const float* dy, float* dm, int blocks) {
    const size_t size = size_t(layer.filters) * blocks;
    if (thread_number() >= size) return;
    const Block block(layer, blocks);
    float gradients[BLOCK][BLOCK] = {}, points[PATCH][PATCH];
    if (block.image < layer.images) {
        const float* plane = dy + (block.image * layer.filters + block.plane) * layer.out.area();
#pragma unroll
        for (int i = 0; i < BLOCK; i++) {
            const float4 four = load4(plane, layer.out.rows, layer.out.cols, block.top + i, block.left);
            memcpy(gradients[i], &four, sizeof four);
        }
    }
    transform(points, [](int i, int j) { return A[j][i]; }, gradients);
    store_points(dm + thread_number(), size, points);
}

struct TimesTranspose : Slice {
    const float *a, *b;
    int blocks;

    __device__ Place a_row(int filter) const { return offset(filter, blocks); }
    __device__ Place a_depth(int block) const { return offset(block); }

    __device__ Place b_depth(int block) const { return offset(block); }
    __device__ Place b_col(int channel) const { return offset(channel, blocks); }
    __device__ bool b_holds(Place) const { return true; }
};

TILED_KERNEL winograd_products(Layer layer, const float* dm, const float* v, float* copies, int blocks, int slices) {
    const int tiles = divide_up(layer.filters, TILE_ROWS) * divide_up(layer.channels, TILE_COLS);
    const size_t copy = blockIdx.x / tiles, point = copy % (PATCH * PATCH);
    const Slice part(layer.filters, layer.channels, blocks, copy / (PATCH * PATCH), slices,
                     copies + copy * layer.filters * layer.channels);
    multiply_tile(
        TimesTranspose{part, dm + point * layer.filters * blocks, v + point * layer.channels * blocks, blocks},
        blockIdx.x % tiles);
}

// The threads in a block of `winograd`.
constexpr int RUN = 256;

extern "C" __global__ void winograd(Layer layer, const float* du, const float* x, const float* dy, float* dw) {
    // A thread's nine results are neighbours, so they go through shared memory to be stored coalesced.
    __shared__ float run[RUN * TAPS];
    const int size = layer.filters * layer.channels, first = blockIdx.x * RUN * TAPS, own = threadIdx.x * TAPS;
    if (thread_number() < size) {
        float points[PATCH][PATCH], gradients[WINDOW][WINDOW];
        load_points(points, du + thread_number(), size);
        transform(gradients, [](int i, int j) { return G[j][i]; }, points);
        if (is_spoiled(gradients)) {
#pragma unroll 1
            for (int i = own; i < own + TAPS; i++) run[i] = weight_gradient_at(layer, x, dy, first + i, 0, 1);
        } else {
            for (int i = 0; i < TAPS; i++) run[own + i] = gradients[i / WINDOW][i % WINDOW];
        }
    }
    __syncthreads();  // The run is whole.
    for (int i = threadIdx.x; i < min(RUN * TAPS, size * TAPS - first); i += RUN) dw[first + i] = run[i];
}
