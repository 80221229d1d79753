// New: fewer multiplications. A block of 4 x 4 outputs takes 36 for each filter and channel, in place of 144: see
// winograd.cuh. Only for 3 x 3 filters and a stride of 1.
//
// The sum over channels can be taken before the transform back, so each of the 36 points is a matrix product, and each
// transform is shared by all the filters or all the channels:
//
//     w  -- winograd_filters -->  U, filters x channels  --+
//                                                          +-- products.cu -->  M = U · V  -- winograd -->  y
//     x  -- winograd_patches -->  V, channels x blocks   --+
//
// Launch: each kernel has a thread for each element of its matrix: U, V or M. `bias` may be null.

#include "definition.cuh"
#include "four_floats.cuh"
#include "winograd.cuh"

extern "C" __global__ void winograd_filters(Layer layer, const float* w, float* u) {
    const size_t size = layer.filters * layer.channels;
    if (thread_number() >= size) return;
    float filter[WINDOW][WINDOW], points[PATCH][PATCH];
    for (int i = 0; i < TAPS; i++) filter[i / WINDOW][i % WINDOW] = w[thread_number() * TAPS + i];
    transform(points, [](int i, int j) { return G[i][j]; }, filter);
    store_points(u + thread_number(), size, points);
}

// dw_3_winograd.cu may want V transposed.
extern "C" __global__ void winograd_patches(Layer layer, const float* x, float* v, int blocks, int is_transposed) {
    const size_t size = size_t(layer.channels) * blocks;
    if (thread_number() >= size) return;
    const int own = thread_number();
    const Block block(layer, blocks,
                      is_transposed ? own % layer.channels * blocks + own / layer.channels : thread_number());
    float patch[PATCH][PATCH] = {}, points[PATCH][PATCH];
    if (block.image < layer.images) {
#pragma unroll
        for (int i = 0; i < PATCH * PATCH; i++) {
            const int row = block.top - layer.padding.rows + i / PATCH;
            const int col = block.left - layer.padding.cols + i % PATCH;
            patch[i / PATCH][i % PATCH] =
                pixel_or_zero(x, layer.in, block.image * layer.channels + block.plane, row, col);
        }
    }
    transform(points, [](int i, int j) { return B[i][j]; }, patch);
    store_points(v + thread_number(), size, points);
}

extern "C" __global__ void winograd(Layer layer, const float* m, const float* x, const float* w, const float* bias,
                                    float* y, int blocks) {
    const size_t size = size_t(layer.filters) * blocks;
    const Block block(layer, blocks);
    if (thread_number() >= size || block.image >= layer.images) return;
    float points[PATCH][PATCH], outputs[BLOCK][BLOCK];
    load_points(points, m + thread_number(), size);
    transform(outputs, [](int i, int j) { return A[i][j]; }, points);

    float* plane = y + (block.image * layer.filters + block.plane) * layer.out.area();
    const float shift = bias ? bias[block.plane] : 0.0f;
    if (is_spoiled(outputs)) {
        for (int row = block.top; row < min(block.top + BLOCK, layer.out.rows); row++) {
            for (int col = block.left; col < min(block.left + BLOCK, layer.out.cols); col++) {
                plane[row * layer.out.cols + col] = output_at(layer, x, w, block.image, block.plane, row, col) + shift;
            }
        }
        return;
    }
#pragma unroll
    for (int i = 0; i < BLOCK; i++) {
        for (float& output : outputs[i]) output += shift;
        store4(plane, layer.out.rows, layer.out.cols, block.top + i, block.left, outputs[i]);
    }
}
