// A += alpha x y', with one thread for each element. With RANK 2 it adds alpha y x' too, and with LOWER set it leaves
// what is above the diagonal alone. A symmetric rank-1 update passes x as y.
//
// Launch: blocks of 64 x 4 threads, one for each tile of 4 rows and 64 columns. The tiles are numbered row after row
// in blockIdx.x, because blockIdx.y ends at 65535.

extern "C" __global__ void update(float* a, const float* x, const float* y, float alpha, int m, int n) {
    const unsigned across = (n + blockDim.x - 1) / blockDim.x;
    const int row = blockIdx.x / across * blockDim.y + threadIdx.y;
    const int col = blockIdx.x % across * blockDim.x + threadIdx.x;
    if (row >= m || col >= (LOWER ? row + 1 : n)) return;

    float change = alpha * x[row] * y[col];
    if (RANK == 2) change += alpha * y[row] * x[col];
    a[size_t(row) * n + col] += change;
}
