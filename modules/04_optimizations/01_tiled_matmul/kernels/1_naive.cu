// C = A * B, where A is m x k, B is k x n and C is m x n, each stored row after row. One thread computes one element.
//
// Launch: blocks of 32 x 32 threads, one for each 32 x 32 tile of C; blockIdx.x counts columns, blockIdx.y rows.

extern "C" __global__ void naive(const float* a, const float* b, float* c, int m, int n, int k) {
    // The 32 threads of a warp differ in threadIdx.x, so here they work on 32 different rows. That is the flaw.
    const int row = blockIdx.y * 32 + threadIdx.x;
    const int col = blockIdx.x * 32 + threadIdx.y;
    if (row >= m || col >= n) return;  // The last tiles may hang over the edge of C.

    // Offsets are size_t because a matrix may hold more elements than an int can count.
    float sum = 0.0f;
    for (int i = 0; i < k; i++) {
        sum += a[size_t(row) * k + i] * b[size_t(i) * n + col];
    }
    c[size_t(row) * n + col] = sum;
}
