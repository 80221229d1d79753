// The mean of each window, and its gradient. As in PyTorch, the padding counts as zeros if `count_padding`, and what a
// last window covers beyond the padding never counts.
//
// Launch: a thread for each pixel of y (or of dx) in every PLANES planes.

#include "pooling.cuh"

// The weight of each pixel in an output's mean.
__device__ __forceinline__ float weight_in(const Layer& layer, int row, int col, bool count_padding) {
    return 1.0f / window_of(layer, row, col).within(layer.in, count_padding ? layer.padding : Extent{}).area();
}

// Both ways, a pixel of `to` is a weighted sum over a box of `from`.
template <class Weight>
__device__ __forceinline__ void add_box(const Layer& layer, const Float* from, Extent from_size, Box box, Weight weight,
                                        Float* to, Extent to_size, Index at) {
    with_group(layer, at.outer, [&](Group planes) {
        float sums[PLANES] = {};
        box.for_each([&](int row, int col) {
            float values[PLANES];
            planes.load(values, from, from_size, row, col);
            const float factor = weight(row, col);
            for (int i = 0; i < PLANES; i++) sums[i] += factor * values[i];
        });
        planes.store(to, to_size, at.row, at.col, sums);
    });
}

extern "C" __global__ void forward(Layer layer, const Float* x, Float* y, int count_padding) {
    const Index at = pixel_of_thread(layer, layer.out);
    const auto weight = [same = weight_in(layer, at.row, at.col, count_padding)](int, int) { return same; };
    add_box(layer, x, layer.in, window_of(layer, at.row, at.col).within(layer.in), weight, y, layer.out, at);
}

extern "C" __global__ void backward(Layer layer, const Float* dy, Float* dx, int count_padding) {
    const Index at = pixel_of_thread(layer, layer.in);
    const auto weight = [&](int row, int col) { return weight_in(layer, row, col, count_padding); };
    add_box(layer, dy, layer.out, outputs_over(layer, at.row, at.col), weight, dx, layer.in, at);
}
