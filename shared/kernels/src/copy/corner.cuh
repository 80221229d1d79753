// Which tile of x a block takes. The grid is one long row of blocks, because a grid's y dimension ends at 65535, which
// a tall matrix would pass.
#pragma once

struct Corner {
    int row, col;
};

// Blocks go down the columns of x, so those that run together write whole rows of y.
__device__ __forceinline__ Corner tile_corner(int tile, int rows) {
    const unsigned tiles_down = (rows + tile - 1) / tile;
    return {int(blockIdx.x % tiles_down) * tile, int(blockIdx.x / tiles_down) * tile};
}
