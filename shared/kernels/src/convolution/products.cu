// A batch of matrix products by tiled_matmul's loop. With an `a_stride` of zero, all of them share one A.
//
// Launch: a block for each tile of each C. Neighbours in the grid share a tile of B, which is the large operand.

#include "layer.cuh"
#include "tile.cuh"

TILED_KERNEL products(const float* a, const float* b, float* c, int m, int n, int k, int a_stride) {
    const int down = divide_up(m, TILE_ROWS), across = divide_up(n, TILE_COLS);
    const size_t matrix = blockIdx.x / down / across;
    Tile::run_tile(a + matrix * a_stride, b + matrix * k * n, c + matrix * m * n, m, n, k,
                   blockIdx.x % down * TILE_ROWS, blockIdx.x / down % across * TILE_COLS, Plain{});
}
