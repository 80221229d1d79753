// New: the gradient of w as a matrix product. It is dy times the transpose of im2col's matrix, so the forward pass's
// columns and depth change places.
//
//     rows: filters        columns: taps        depth: the pixels of y, in all images, cut as slices.cuh says
//
// Launch: a block for each slice of each tile.

#include "slices.cuh"

struct WeightGradient : Slice {
    Layer layer;
    const float *a, *b;
    Planes<Divisor> out = layer.out;
    Planes<int> window = layer.window;

    __device__ Place a_row(int filter) const { return offset(filter, layer.out.area()); }
    __device__ Place a_depth(int pixel) const { return pixel_in_y(layer, out, pixel); }

    __device__ Place b_depth(int pixel) const { return corner_in_x(layer, out, pixel); }
    __device__ Place b_col(int tap) const { return tap_in_x(layer, window, tap); }
    __device__ bool b_holds(Place place) const { return layer.in.holds(place.row, place.col); }
};

TILED_KERNEL implicit_gemm(Layer layer, const float* x, const float* dy, float* copies, int slices) {
    const int taps = layer.channels * layer.window.area(), slice = blockIdx.x % slices;
    const Slice part(layer.filters, taps, layer.images * layer.out.area(), slice, slices,
                     copies + size_t(slice) * layer.filters * taps);
    multiply_tile(WeightGradient{part, layer, dy, x}, blockIdx.x / slices);
}
