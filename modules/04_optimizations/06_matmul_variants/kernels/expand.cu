// Makes a full m x m matrix from a lower triangle. Above the diagonal go its mirror image if MIRROR, or else zeros.
// What the input holds there is never read.
//
// Launch: a row of blocks of 256 threads, one for each 32 x 32 tile.

constexpr int TILE = 32, ROWS_PER_PASS = 8;

extern "C" __global__ void expand(const float* lower, float* full, int m) {
    __shared__ float tile[TILE][TILE + 1];
    const int tiles = (m + TILE - 1) / TILE, row0 = blockIdx.x / tiles * TILE, col0 = blockIdx.x % tiles * TILE;
    const int x = threadIdx.x % TILE, first_y = threadIdx.x / TILE;

    // A block above the diagonal reads the tile opposite its own, along that tile's rows, and turns it in shared
    // memory.
    if (MIRROR || row0 >= col0) {
        for (int y = first_y; y < TILE; y += ROWS_PER_PASS) {
            const int row = max(row0, col0) + y, col = min(row0, col0) + x;
            if (row < m && col <= row) tile[y][x] = lower[size_t(row) * m + col];
        }
    }
    __syncthreads();  // The tile is whole.
    for (int y = first_y; y < TILE; y += ROWS_PER_PASS) {
        const int row = row0 + y, col = col0 + x;
        if (row < m && col < m) full[size_t(row) * m + col] = col <= row ? tile[y][x] : MIRROR ? tile[x][y] : 0.0f;
    }
}
