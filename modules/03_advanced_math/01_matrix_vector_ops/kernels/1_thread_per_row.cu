// y = A x, with one thread for each row. A warp's threads read addresses a whole row apart, so each load of 4 bytes
// fetches a sector of 32, and a matrix of a few thousand rows has too few threads to keep the memory busy.
//
// With LOWER set, A is lower triangular: a row ends at the diagonal, and what lies above it is never read.
//
// Launch: a thread for each row.

extern "C" __global__ void thread_per_row(const float* a, const float* x, float* y, int m, int n) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m) return;
    const int length = LOWER ? row + 1 : n;

    float sum = 0.0f;
    for (int col = 0; col < length; col++) sum += a[size_t(row) * n + col] * x[col];
    y[row] = sum;
}
