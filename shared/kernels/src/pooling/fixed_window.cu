// New: the window and the planes' sizes are known when compiling. Divisions become multiplications, loops unroll, and
// all of a thread's loads are in flight together. Whatever the planes' shape, neighbouring lanes store neighbours.
//
// Launch: blocks of THREADS threads, with the channels first. Forwards a block takes THREADS * EACH strips, and
// backwards BANDS rows of cells, each of ACROSS cells. `indices` is used if MAXIMUM, and may be null forwards.

#include "cells.cuh"
#include "pooling.cuh"
#include "prefetch.cuh"

__device__ __forceinline__ Layer with_constants(Layer layer) {
    return {layer.images,
            layer.channels,
            layer.filters,
            {IN_ROWS, IN_COLS},
            {OUT_ROWS, OUT_COLS},
            {WINDOW_ROWS, WINDOW_COLS},
            {STRIDE_ROWS, STRIDE_COLS},
            {PADDING_ROWS, PADDING_COLS}};
}

// Left alone, ptxas saves registers for more blocks than this, and so waits for some loads before it starts the rest.
constexpr int BLOCKS_ON_SM = 1024 / THREADS;

// Overlapping windows load each element several times, so few of the loads in flight are for new bytes. This fetches
// those of a block that starts a little later. A plane has `size` and `pieces` of work, and a block takes `taken`.
template <class T>
__device__ __forceinline__ void prefetch_for_later(const T* array, const Layer& layer, Extent size, int pieces,
                                                   int taken) {
    const size_t share = size_t(taken) * size.area() / pieces + 16 / sizeof(T);
    const size_t first = size_t(blockIdx.x) * taken * size.area() / pieces + (2 << 20) / sizeof(T);
    if (threadIdx.x == 0 && first + share <= layer.images * layer.channels * size.area())
        prefetch_to_l2(array + first, share);
}

// The weight of each pixel in an output's mean.
__device__ __forceinline__ float weight_in(const Layer& layer, int row, int col) {
    constexpr bool ARE_WHOLE = (OUT_ROWS - 1) * STRIDE_ROWS + WINDOW_ROWS <= IN_ROWS + 2 * PADDING_ROWS &&
                               (OUT_COLS - 1) * STRIDE_COLS + WINDOW_COLS <= IN_COLS + 2 * PADDING_COLS &&
                               (COUNTS_PADDING || PADDING_ROWS + PADDING_COLS == 0);
    const Box window = window_of(layer, row, col).within(layer.in, COUNTS_PADDING ? layer.padding : Extent{});
    return ARE_WHOLE ? 1.0f / layer.window.area() : __fdividef(1, window.area());
}

// The sum of some pixels, or the first of their largest and its place. As in PyTorch, a NaN beats everything.
struct Pooled {
    float value;
    unsigned winner;

    __device__ __forceinline__ void take(Pooled later) {
        // With || the compiler would branch.
        const bool wins = (later.value > value) | isnan(later.value);
        winner = wins ? later.winner : winner;
        value = !MAXIMUM ? value + later.value : wins ? later.value : value;
    }
};

// A thread takes EACH strips of TALL outputs, one below the other. Where their windows overlap, a row that several
// share is loaded and pooled once.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_ON_SM)
    forward(Layer given, const Float* __restrict__ x, Float* __restrict__ y, unsigned* __restrict__ indices) {
    constexpr int SPAN = (TALL - 1) * STRIDE_ROWS + WINDOW_ROWS;
    const Layer layer = with_constants(given);
    const Extent in_plane = {divide_up(OUT_ROWS, TALL), OUT_COLS};
    const unsigned strips = layer.images * layer.channels * in_plane.area(),
                   first = blockIdx.x * THREADS * EACH + threadIdx.x;
    if (STRIDE_ROWS == 1) prefetch_for_later(x, layer, layer.in, in_plane.area(), THREADS * EACH);
    const float nothing = MAXIMUM ? __int_as_float(0xff800000) : 0;
    Pooled pixels[EACH * SPAN][WINDOW_COLS];
#pragma unroll
    for (int i = 0; i < EACH * SPAN; i++) {
        const Index at(min(first + i / SPAN * THREADS, strips - 1), 1, in_plane);
        const int row = layer.top_of(at.row * TALL) + i % SPAN, left = layer.left_of(at.col);
        const Float* plane = x + at.outer * layer.in.area();
#pragma unroll
        for (int tap = 0, col = left; tap < WINDOW_COLS; tap++, col++) {
            const float value = layer.in.holds(row, col) ? to_float(plane[row * IN_COLS + col]) : nothing;
            pixels[i][tap] = {value, unsigned(row * IN_COLS + col)};
        }
    }
#pragma unroll
    for (Pooled(&row)[WINDOW_COLS] : pixels) {
        for (int tap = 1; tap < WINDOW_COLS; tap++) row[0].take(row[tap]);
    }
#pragma unroll
    for (int i = 0; i < EACH * TALL; i++) {
        const unsigned strip = first + i / TALL * THREADS;
        const Index at(strip, 1, in_plane);
        const int row = at.row * TALL + i % TALL, output = (at.outer * OUT_ROWS + row) * OUT_COLS + at.col;
        Pooled window = {nothing, unsigned(max(layer.top_of(row), 0) * IN_COLS + max(layer.left_of(at.col), 0))};
        for (int tap = 0; tap < WINDOW_ROWS; tap++)
            window.take(pixels[i / TALL * SPAN + i % TALL * STRIDE_ROWS + tap][0]);
        const bool exists = strip < strips && row < OUT_ROWS;
        if (exists)
            y[output] = from_float<Float>(MAXIMUM ? window.value : window.value * weight_in(layer, row, at.col));
        if (MAXIMUM && indices && exists) indices[output] = window.winner;
    }
}

// A thread takes a cell of dx. The block's cells make up a run of dx, which goes out through shared memory,
// unless they are one pixel wide and so are stored coalesced as they are.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_ON_SM)
    backward(Layer given, const Float* dy, Float* dx, const unsigned* indices) {
    constexpr int DOWN = (IN_ROWS + CELL_ROWS - 1) / CELL_ROWS, ROOM = BANDS * CELL_ROWS * IN_COLS;
    __shared__ Float run[ROOM];
    const Layer layer = with_constants(given);
    const int band = blockIdx.x * BANDS, bands = min(BANDS, layer.images * layer.channels * DOWN - band);
    const auto start_of = [](int band) { return (band / DOWN * IN_ROWS + band % DOWN * CELL_ROWS) * IN_COLS; };
    prefetch_for_later(dy, layer, layer.out, DOWN, BANDS);
    if (MAXIMUM) prefetch_for_later(indices, layer, layer.out, DOWN, BANDS);

    for (int number = threadIdx.x; number < bands * ACROSS; number += THREADS) {
        const Cell cell(layer.in, band * ACROSS + number);
        float sums[CELL_ROWS][CELL_COLS] = {};
        cell.for_each_output([&](int row, int col, int p, int q) {
            const bool exists = layer.out.holds(row, col);
            const int at = (cell.plane * OUT_ROWS + row) * OUT_COLS + col;
            const float gradient = exists ? to_float(dy[at]) : 0;
            if constexpr (MAXIMUM) {
                // An index is only ever compared, never followed, so a wrong one cannot lead outside dx.
                const unsigned winner = (exists ? indices[at] : 0) - (cell.top * IN_COLS + cell.left);
                Cell::for_each_pixel(p, q, [&](int, int y, int x) {
                    if (winner == y * IN_COLS + x) sums[y][x] += gradient;
                });
            } else {
                const float share = exists ? gradient * weight_in(layer, row, col) : 0;
                Cell::for_each_pixel(p, q, [&](int, int y, int x) { sums[y][x] += share; });
            }
        });
        const int place = (cell.plane * IN_ROWS + cell.top) * IN_COLS + cell.left;
        Float* corner = CELL_COLS == 1 ? dx + place : run + (place - start_of(band));
#pragma unroll
        for (int i = 0; i < CELL_ROWS * CELL_COLS; i++) {
            const int y = i / CELL_COLS, x = i % CELL_COLS;
            if (layer.in.holds(cell.top + y, cell.left + x)) corner[y * IN_COLS + x] = from_float<Float>(sums[y][x]);
        }
    }
    if (CELL_COLS == 1) return;
    __syncthreads();  // The run is whole.
    const int count = start_of(band + bands) - start_of(band);
#pragma unroll
    for (int i = 0; i < ROOM; i += THREADS) {
        if (i + threadIdx.x < count) dx[start_of(band) + i + threadIdx.x] = run[i + threadIdx.x];
    }
}
