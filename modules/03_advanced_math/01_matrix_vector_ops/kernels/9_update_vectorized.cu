// New: a thread updates four floats in each of four rows, and loads them all before it stores any. That puts 16 times
// the bytes in flight, and each value of x and y that it loads serves four elements.
//
// Launch: blocks of 64 x 4 threads, one for each tile of HEIGHT x WIDTH, numbered row after row in blockIdx.x.

constexpr int ROWS = 4, HEIGHT = 4 * ROWS, WIDTH = 4 * 64;

extern "C" __global__ void update_vectorized(float* __restrict__ a, const float* x, const float* y, float alpha, int m,
                                             int n) {
    const unsigned across = (n + WIDTH - 1) / WIDTH;
    const int row0 = blockIdx.x / across * HEIGHT + threadIdx.y * ROWS;
    const int left = blockIdx.x % across * WIDTH;
    if (LOWER && left >= row0 + ROWS) return;
    const auto change = [&](int row, int col) {
        return RANK == 2 ? alpha * x[row] * y[col] + alpha * y[row] * x[col] : alpha * x[row] * y[col];
    };

    if (n % 4 == 0 && row0 + ROWS <= m && left + WIDTH <= (LOWER ? row0 + 1 : n)) {
        const int col = left + 4 * threadIdx.x;
        const auto at = [&](int i) { return reinterpret_cast<float4*>(a + size_t(row0 + i) * n + col); };
        float4 fours[ROWS];
#pragma unroll
        for (int i = 0; i < ROWS; i++) fours[i] = *at(i);
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            const int row = row0 + i;
            *at(i) = {fours[i].x + change(row, col), fours[i].y + change(row, col + 1),
                      fours[i].z + change(row, col + 2), fours[i].w + change(row, col + 3)};
        }
        return;
    }

    // At an edge, on the diagonal, or where rows are not aligned to 16 bytes: single floats, still coalesced.
    for (int col = left + threadIdx.x; col < min(n, left + WIDTH); col += WIDTH / 4) {
        const auto inside = [&](int row) { return row < m && (!LOWER || col <= row); };
        float values[ROWS];
#pragma unroll
        for (int i = 0; i < ROWS; i++) values[i] = inside(row0 + i) ? a[size_t(row0 + i) * n + col] : 0.0f;
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            if (inside(row0 + i)) a[size_t(row0 + i) * n + col] = values[i] + change(row0 + i, col);
        }
    }
}
