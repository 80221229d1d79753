// New: the window and the planes' sizes are known when compiling. Divisions become multiplications, loops unroll, and
// all of a thread's loads are in flight together. Whatever the planes' shape, a warp stores 32 neighbours.
//
// Launch: blocks of THREADS threads, with the channels first. Forwards a block takes THREADS * EACH outputs, and
// backwards BANDS rows of cells, each of ACROSS cells. `indices` is used if MAXIMUM, and may be null forwards.

#include "cells.cuh"
#include "pooling.cuh"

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

// The weight of each pixel in an output's mean.
__device__ __forceinline__ float weight_in(const Layer& layer, int row, int col) {
    constexpr bool ARE_WHOLE = (OUT_ROWS - 1) * STRIDE_ROWS + WINDOW_ROWS <= IN_ROWS + 2 * PADDING_ROWS &&
                               (OUT_COLS - 1) * STRIDE_COLS + WINDOW_COLS <= IN_COLS + 2 * PADDING_COLS &&
                               (COUNTS_PADDING || PADDING_ROWS + PADDING_COLS == 0);
    const Box window = window_of(layer, row, col).within(layer.in, COUNTS_PADDING ? layer.padding : Extent{});
    return ARE_WHOLE ? 1.0f / layer.window.area() : __fdividef(1, window.area());
}

extern "C" __global__ void __launch_bounds__(THREADS)
    forward(Layer given, const Float* __restrict__ x, Float* __restrict__ y, unsigned* __restrict__ indices) {
    const Layer layer = with_constants(given);
    const unsigned outputs = layer.images * layer.channels * layer.out.area(),
                   first = blockIdx.x * THREADS * EACH + threadIdx.x;
    float results[EACH];
    unsigned winners[EACH];
#pragma unroll
    for (int i = 0; i < EACH; i++) {
        const Index at(min(first + i * THREADS, outputs - 1), 1, layer.out);
        const int top = layer.top_of(at.row), left = layer.left_of(at.col);
        const Float* plane = x + at.outer * layer.in.area();
        const float nothing = MAXIMUM ? __int_as_float(0xff800000) : 0;
        results[i] = nothing, winners[i] = max(top, 0) * IN_COLS + max(left, 0);
#pragma unroll
        for (int tap = 0; tap < WINDOW_ROWS * WINDOW_COLS; tap++) {
            const int row = top + tap / WINDOW_COLS, col = left + tap % WINDOW_COLS;
            const float value = layer.in.holds(row, col) ? to_float(plane[row * IN_COLS + col]) : nothing;
            if (!MAXIMUM) results[i] += value;
            if (MAXIMUM && (value > results[i] || isnan(value))) results[i] = value, winners[i] = row * IN_COLS + col;
        }
        if (!MAXIMUM) results[i] *= weight_in(layer, at.row, at.col);
    }
    for (unsigned i = 0, output = first; i < EACH; i++, output += THREADS) {
        if (output < outputs) y[output] = from_float<Float>(results[i]);
        if (MAXIMUM && indices && output < outputs) indices[output] = winners[i];
    }
}

// A thread takes a cell of dx. The block's cells make up a run of dx, which goes out through shared memory.
extern "C" __global__ void __launch_bounds__(THREADS)
    backward(Layer given, const Float* dy, Float* dx, const unsigned* indices) {
    constexpr int DOWN = (IN_ROWS + CELL_ROWS - 1) / CELL_ROWS, ROOM = BANDS * CELL_ROWS * IN_COLS;
    __shared__ Float run[ROOM];
    const Layer layer = with_constants(given);
    const int band = blockIdx.x * BANDS, bands = min(BANDS, layer.images * layer.channels * DOWN - band);
    const auto start_of = [](int band) { return (band / DOWN * IN_ROWS + band % DOWN * CELL_ROWS) * IN_COLS; };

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
        Float* corner = run + (cell.plane * IN_ROWS + cell.top) * IN_COLS + cell.left - start_of(band);
#pragma unroll
        for (int i = 0; i < CELL_ROWS * CELL_COLS; i++) {
            const int y = i / CELL_COLS, x = i % CELL_COLS;
            if (layer.in.holds(cell.top + y, cell.left + x)) corner[y * IN_COLS + x] = from_float<Float>(sums[y][x]);
        }
    }
    __syncthreads();  // The run is whole.
    const int count = start_of(band + bands) - start_of(band);
#pragma unroll
    for (int i = 0; i < ROOM; i += THREADS) {
        if (i + threadIdx.x < count) dx[start_of(band) + i + threadIdx.x] = run[i + threadIdx.x];
    }
}
