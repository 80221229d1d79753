// COO: a list of (row, column, value). A thread takes one entry, so the work is even, but a row's threads must add
// atomically.
//
// Launch: blocks of 256 threads, one thread for each entry. It adds to y, which must be cleared first.

extern "C" __global__ void coo(const unsigned* rows, const unsigned* columns, const float* values, const float* x,
                               float* y, size_t entries) {
    const size_t entry = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (entry < entries) atomicAdd(&y[rows[entry]], values[entry] * x[columns[entry]]);
}
