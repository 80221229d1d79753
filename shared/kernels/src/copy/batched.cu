// The tiles of vectorized.cu for a batch of matrices with any row pitches, and for elements of BYTES bytes.
//
// Launch: blocks of 16 x 16 threads, one for each 64 x 64 tile of each matrix. `batch` walks over the matrices.
// `is_aligned` says that every row of x and of y starts at a multiple of four elements.

#include "vectorized.cu"
#include "walk.cuh"

using Element = Bits<BYTES>::Type;
struct alignas(4 * BYTES) Quad {
    Element x, y, z, w;
};

extern "C" __global__ void __launch_bounds__(QUADS* QUADS)
    batched(const char* __restrict__ from, char* __restrict__ to, int rows, int cols, size_t x_pitch, size_t y_pitch,
            const Walk batch, bool is_aligned) {
    __shared__ Quad tile[TILE][QUADS];
    const unsigned tiles_down = (rows + TILE - 1) / TILE, tiles = tiles_down * ((cols + TILE - 1) / TILE);
    const int row = blockIdx.x % tiles_down * TILE, col = blockIdx.x % tiles / tiles_down * TILE;
    const int height = min(TILE, rows - row), width = min(TILE, cols - col);
    const Offsets matrix = batch.locate(blockIdx.x / tiles);
    const Element* x = reinterpret_cast<const Element*>(from + matrix.from) + row * x_pitch + col;
    Element* y = reinterpret_cast<Element*>(to + matrix.to) + col * y_pitch + row;

    // The whole block takes the same branch, so each may hold a barrier.
    if (height == TILE && width == TILE && is_aligned) {
        by_quads(x, y, x_pitch, y_pitch, tile);
    } else {
        by_elements(x, y, x_pitch, y_pitch, height, width, reinterpret_cast<Element*>(tile));
    }
}
