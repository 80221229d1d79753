// New: a thread computes THREAD_ROWS x 4 outputs. It loads each row under them once, with wide loads, and uses every
// pixel for all the outputs that it touches. There is no shared memory and no barrier: the L1 cache serves the overlap
// between threads.
//
// Launch: a block of BLOCK_COLS x BLOCK_ROWS threads for each tile of 4 BLOCK_COLS x THREAD_ROWS BLOCK_ROWS outputs.
// x and y must start at multiples of 16 bytes.

#include "shape.cuh"

__constant__ float filter[FILTER_ROWS][FILTER_COLS];

constexpr int HALO = (RADIUS_X + 1) / 2 * 2;  // Rounded up, to be loaded in pairs.
constexpr int WINDOW = HALO + 4 + HALO;

// Loads a float2 or a float4. In aligned rows it is either all inside the image or all outside.
template <class Vector>
__device__ __forceinline__ void load(float* to, const float* __restrict__ from, bool is_inside) {
    const Vector vector = is_inside ? *reinterpret_cast<const Vector*>(from) : Vector{};
    memcpy(to, &vector, sizeof(vector));
}

template <bool ALIGNED>
__device__ __forceinline__ void load_window(float* window, const float* __restrict__ x, int row, int col, int rows,
                                            int cols) {
    if constexpr (ALIGNED) {
        const float* own = x + static_cast<long long>(row) * cols + col;
        load<float4>(window + HALO, own, inside(row, col, rows, cols));
#pragma unroll
        for (int j = 0; j < HALO; j += 2) {
            load<float2>(window + j, own - HALO + j, inside(row, col - HALO + j, rows, cols));
            load<float2>(window + HALO + 4 + j, own + 4 + j, inside(row, col + 4 + j, rows, cols));
        }
    } else {
#pragma unroll
        for (int j = 0; j < WINDOW; j++) window[j] = pixel(x, row, col - HALO + j, rows, cols);
    }
}

template <bool ALIGNED>
__device__ __forceinline__ void convolve(const float* __restrict__ x, float* __restrict__ y, int row, int col, int rows,
                                         int cols) {
    // With the loops unrolled every index is a constant, so the arrays are registers, and later rows' loads can start
    // before earlier rows' arithmetic.
    float sums[THREAD_ROWS][4] = {};
#pragma unroll
    for (int in = 0; in < THREAD_ROWS + 2 * RADIUS_Y; in++) {
        float window[WINDOW];
        load_window<ALIGNED>(window, x, row + in - RADIUS_Y, col, rows, cols);
#pragma unroll
        for (int out = 0; out < THREAD_ROWS; out++) {
            if (in < out || in - out >= FILTER_ROWS) continue;
#pragma unroll
            for (int j = 0; j < FILTER_COLS; j++) {
#pragma unroll
                for (int c = 0; c < 4; c++) sums[out][c] += filter[in - out][j] * window[HALO - RADIUS_X + j + c];
            }
        }
    }

#pragma unroll
    for (int out = 0; out < THREAD_ROWS; out++) {
        if (row + out >= rows) continue;
        float* to = y + size_t(row + out) * cols + col;
        if constexpr (ALIGNED) {
            *reinterpret_cast<float4*>(to) = {sums[out][0], sums[out][1], sums[out][2], sums[out][3]};
        } else {
#pragma unroll
            for (int c = 0; c < 4; c++) {
                if (col + c < cols) to[c] = sums[out][c];
            }
        }
    }
}

extern "C" __global__ void register_tiled(const float* __restrict__ x, float* __restrict__ y, int rows, int cols) {
    const Place corner = tile_corner(THREAD_ROWS * BLOCK_ROWS, 4 * BLOCK_COLS, cols);
    const int row = corner.row + THREAD_ROWS * threadIdx.y, col = corner.col + 4 * threadIdx.x;
    if (!inside(row, col, rows, cols)) return;
    if (cols % 4 == 0) {
        convolve<true>(x, y, row, col, rows, cols);
    } else {
        convolve<false>(x, y, row, col, rows, cols);
    }
}
