// New: CSR keeps only where each row starts. A thread takes a row and needs no atomics. But neighbouring threads now
// read far apart, and a warp takes as long as its longest row.
//
// Launch: blocks of 256 threads, one thread for each row.

extern "C" __global__ void csr_thread(const unsigned* offsets, const unsigned* columns, const float* values,
                                      const float* x, float* y, size_t rows) {
    const size_t row = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (row >= rows) return;

    float sum = 0.0f;
    for (unsigned entry = offsets[row]; entry < offsets[row + 1]; entry++) sum += values[entry] * x[columns[entry]];
    y[row] = sum;
}
