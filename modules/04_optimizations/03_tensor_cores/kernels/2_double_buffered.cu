// New: two pairs of tiles. The loads for the next pair are in flight while the tensor cores work on this one.
//
// Launch: a row of blocks of 256 threads, one for each 128 x 128 tile of C.

#include "wmma_tile.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 2) double_buffered(Operands in, unsigned short* c) {
    __shared__ SharedTile a_tiles[2], b_tiles[2];
    const int2 corner = Tiles<TILE, TILE>(in).corner(blockIdx.x);
    const int k = in.row_bytes / sizeof(Value);

    WarpSums sums;
    TileShare a(in.a, in.m, in.row_bytes, corner.y, 0), b(in.b, in.n, in.row_bytes, corner.x, 0);
    for (int k0 = 0, now = 0; k0 < k; k0 += TILE_K, now ^= 1) {
        a.store(a_tiles[now]);
        b.store(b_tiles[now]);
        // These tiles are whole. Every warp is also done with the other pair, which the next turn overwrites.
        __syncthreads();
        a = TileShare(in.a, in.m, in.row_bytes, corner.y, k0 + TILE_K);
        b = TileShare(in.b, in.n, in.row_bytes, corner.x, k0 + TILE_K);
        sums.add_product(a_tiles[now], b_tiles[now]);
    }
    sums.store(c, in, corner);
}
