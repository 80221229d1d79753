// New: a warp works along a row of C. Its 32 threads now read one address in A and 32 neighbouring ones in B, which
// the memory system serves together. Only threadIdx.x and threadIdx.y have changed places.
//
// Launch: blocks of 32 x 32 threads, one for each 32 x 32 tile of C; blockIdx.x counts columns, blockIdx.y rows.

extern "C" __global__ void coalesced(const float* a, const float* b, float* c, int m, int n, int k) {
    const int row = blockIdx.y * 32 + threadIdx.y;
    const int col = blockIdx.x * 32 + threadIdx.x;
    if (row >= m || col >= n) return;

    float sum = 0.0f;
    for (int i = 0; i < k; i++) {
        sum += a[size_t(row) * k + i] * b[size_t(i) * n + col];
    }
    c[size_t(row) * n + col] = sum;
}
