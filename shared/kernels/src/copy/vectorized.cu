// New: every load and store moves four floats. A thread transposes a 4 x 4 square in its registers, and the swizzled
// tile puts the squares in order. Each thread has 64 bytes in flight at once, and not 16.
//
// Launch: blocks of 16 x 16 threads, one for each 64 x 64 tile of x. The arrays must start at a multiple of 16 bytes.

#include "corner.cuh"

constexpr int TILE = 64;
constexpr int QUADS = TILE / 4;

// `x` and `y` point at the tile's first element in each, and a pitch is the step from a row to the next. T is float
// and Quad is float4 here; batched.cu brings other types.
template <class T, class Quad>
__device__ void by_quads(const T* x, T* y, size_t x_pitch, size_t y_pitch, Quad (*turned)[QUADS]) {
    const int across = threadIdx.x, down = threadIdx.y;
    Quad in[4];
    for (int i = 0; i < 4; i++) in[i] = reinterpret_cast<const Quad*>(x + (4 * down + i) * x_pitch)[across];

    // Quad q of line r is kept at q ^ (r / 4).
    turned[4 * across + 0][down ^ across] = {in[0].x, in[1].x, in[2].x, in[3].x};
    turned[4 * across + 1][down ^ across] = {in[0].y, in[1].y, in[2].y, in[3].y};
    turned[4 * across + 2][down ^ across] = {in[0].z, in[1].z, in[2].z, in[3].z};
    turned[4 * across + 3][down ^ across] = {in[0].w, in[1].w, in[2].w, in[3].w};
    __syncthreads();  // A line holds quads from every warp.

    for (int i = 0; i < 4; i++) {
        reinterpret_cast<Quad*>(y + (4 * down + i) * y_pitch)[across] = turned[4 * down + i][across ^ down];
    }
}

// The way of the last rung, for a tile of `height` x `width` whose rows may start anywhere.
template <class T>
__device__ void by_elements(const T* x, T* y, size_t x_pitch, size_t y_pitch, int height, int width, T* tile) {
    constexpr int LINES_AT_ONCE = QUADS * QUADS / TILE;
    const int thread = threadIdx.y * QUADS + threadIdx.x;
    const int place = thread % TILE;

#pragma unroll
    for (int step = 0; step < TILE; step += LINES_AT_ONCE) {
        const int line = step + thread / TILE;
        tile[line * TILE + (place ^ line)] = line < height && place < width ? x[line * x_pitch + place] : T(0);
    }
    __syncthreads();  // A column of the tile holds values from many warps.

#pragma unroll
    for (int step = 0; step < TILE; step += LINES_AT_ONCE) {
        const int line = step + thread / TILE;
        if (place < height && line < width) y[line * y_pitch + place] = tile[place * TILE + (line ^ place)];
    }
}

extern "C" __global__ void vectorized(const float* __restrict__ x, float* __restrict__ y, int rows, int cols) {
    __shared__ float4 tile[TILE][QUADS];
    const Corner corner = tile_corner(TILE, rows);
    const int height = min(TILE, rows - corner.row), width = min(TILE, cols - corner.col);
    x += size_t(corner.row) * cols + corner.col;
    y += size_t(corner.col) * rows + corner.row;

    // The whole block takes the same branch, so each may hold a barrier.
    if (height == TILE && width == TILE && rows % 4 == 0 && cols % 4 == 0) {
        by_quads(x, y, cols, rows, tile);
    } else {
        by_elements(x, y, cols, rows, height, width, reinterpret_cast<float*>(tile));
    }
}
