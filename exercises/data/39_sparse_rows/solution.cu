__global__ void multiply(const unsigned* offsets, const unsigned* columns, const float* values, const float* x,
                         float* y, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    float sum = 0;
    for (unsigned e = offsets[row]; e < offsets[row + 1]; ++e) sum += values[e] * x[columns[e]];
    y[row] = sum;
}

extern "C" void solve(const unsigned* offsets, const unsigned* columns, const float* values, const float* x, float* y,
                      int n) {
    multiply<<<(n + 255) / 256, 256>>>(offsets, columns, values, x, y, n);
}
