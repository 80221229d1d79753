// y = A x for an n x n matrix that is zero outside a band of `width` diagonals, `below` of them under the main one.
// Only the band is stored: band[row][d] is A[row][row - below + d]. The corners that lie outside A are never read.
//
// Launch: a thread for each row.

extern "C" __global__ void band_thread(const float* band, const float* x, float* y, int n, int width, int below) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    const int first_col = row - below, end = min(width, n - first_col);

    float sum = 0.0f;
    for (int d = max(0, -first_col); d < end; d++) sum += band[size_t(row) * width + d] * x[first_col + d];
    y[row] = sum;
}
