// New: the same product, but im2col's matrix is never written. Each tile of it is gathered straight from x into shared
// memory, and the caches serve the windows that overlap. The images lie side by side as the columns of one product, so
// small ones still fill the tiles.
//
//     rows: filters        columns: the pixels of y, in all images        depth: taps
//
// The loop is in gathered_product.cuh, which both gradients share.
//
// Launch: a block for each tile. `bias` may be null.

#include "gathered_product.cuh"

struct Forward {
    static constexpr bool B_RUNS_DOWN = false;
    Layer layer;
    const float *a, *b, *bias;
    float* y;
    Planes<int> out = layer.out;
    Planes<Divisor> window = layer.window;
    int rows = layer.filters, cols = layer.images * layer.out.area();
    int first = 0, end = layer.channels * layer.window.area();

    __device__ Place a_row(int filter) const { return offset(filter, end); }
    __device__ Place a_depth(int tap) const { return offset(tap); }

    __device__ Place b_depth(int tap) const { return tap_in_x(layer, window, tap); }
    __device__ Place b_col(int pixel) const { return corner_in_x(layer, out, pixel); }
    __device__ bool b_holds(Place place) const { return layer.in.holds(place.row, place.col); }

    __device__ Place c_col(int pixel) const { return pixel_in_y(layer, out, pixel); }
    __device__ void store(int filter, Place pixel, float sum) const {
        y[pixel.offset + filter * layer.out.area()] = sum + (bias ? __ldg(bias + filter) : 0.0f);
    }
};

TILED_KERNEL implicit_gemm(Layer layer, const float* x, const float* w, const float* bias, float* y) {
    multiply_tile(Forward{layer, w, x, bias, y}, blockIdx.x);
}
