// New: the gradient of x as a matrix product. A product needs all its columns to meet the same weights, and with a
// stride they do not. With a stride of 2 and a window of 3, and no padding:
//
//     column of x     0    1    2    3    4    5
//     taps on it     0,2   1   0,2   1   0,2   1
//
// So the pixels are sorted into phases, by their row and column modulo the stride. Each phase is a product of its own,
// over just its taps, and no time goes on zeros. A stride of 1 has one phase.
//
//     rows: channels        columns: the phase's pixels, in all images        depth: filters x the phase's taps
//
// Launch: a block for each phase of each tile. The phases of a tile are neighbours, as they write the same sectors.

#include "gathered_product.cuh"

// A phase along one axis. Its pixel i is at first_pixel + i * stride, and its tap t at first_tap + t * stride. The two
// meet in the window of output first_output + i - t.
struct Phase {
    int first_pixel, first_tap, first_output, pixels, taps;

    __device__ Phase(int first_pixel, int size, int window, int stride, int padding)
        : first_pixel(first_pixel),
          first_tap((first_pixel + padding) % stride),
          first_output((first_pixel + padding) / stride),
          pixels(divide_up(size - first_pixel, stride)),
          taps(divide_up(window - first_tap, stride)) {}
};

struct InputGradient {
    static constexpr bool B_RUNS_DOWN = false;
    Layer layer;
    Phase down, across;
    const float *a, *b;
    float* dx;
    Planes<int> pixels = Extent{down.pixels, across.pixels};
    Planes<Divisor> taps = Extent{down.taps, across.taps};
    int rows = layer.channels, cols = layer.images * pixels.area;
    int first = 0, end = layer.filters * down.taps * across.taps;

    __device__ Place a_row(int channel) const { return offset(channel, layer.window.area()); }
    __device__ Place a_depth(int tap) const {
        const unsigned filter = taps.plane(tap), r = down.first_tap + taps.row(tap) * layer.stride.rows;
        const unsigned s = across.first_tap + taps.col(tap) * layer.stride.cols;
        return {(filter * layer.channels * layer.window.rows + r) * layer.window.cols + s};
    }

    __device__ Place in_dy(unsigned plane, int row, int col) const {
        return {(plane * layer.out.rows + row) * layer.out.cols + col, row, col};
    }
    __device__ Place b_depth(int tap) const { return in_dy(taps.plane(tap), -taps.row(tap), -taps.col(tap)); }
    __device__ Place b_col(int pixel) const {
        return in_dy(pixels.plane(pixel) * layer.filters, down.first_output + pixels.row(pixel),
                     across.first_output + pixels.col(pixel));
    }
    __device__ bool b_holds(Place place) const { return layer.out.holds(place.row, place.col); }

    __device__ Place c_col(int pixel) const {
        const unsigned image = pixels.plane(pixel), row = down.first_pixel + pixels.row(pixel) * layer.stride.rows;
        const unsigned col = across.first_pixel + pixels.col(pixel) * layer.stride.cols;
        return {(image * layer.channels * layer.in.rows + row) * layer.in.cols + col};
    }
    __device__ void store(int channel, Place pixel, float sum) const {
        dx[pixel.offset + channel * layer.in.area()] = sum;
    }
};

TILED_KERNEL implicit_gemm(Layer layer, const float* dy, const float* w, float* dx) {
    const Extent phases = {min(layer.stride.rows, layer.in.rows), min(layer.stride.cols, layer.in.cols)};
    const Index at(blockIdx.x, 1, phases);
    const Phase down(at.row, layer.in.rows, layer.window.rows, layer.stride.rows, layer.padding.rows);
    const Phase across(at.col, layer.in.cols, layer.window.cols, layer.stride.cols, layer.padding.cols);
    multiply_tile(InputGradient{layer, down, across, w, dy, dx}, at.outer);
}
