// New: ELL pads every row to one width, and stores all the first entries, then all the second ones, and so on. A thread
// still takes a row, and now its neighbours read the words next to its own.
//
// Launch: blocks of 256 threads, one thread for each row.

constexpr unsigned PADDING = 0xffffffff;

extern "C" __global__ void ell(const unsigned* __restrict__ columns, const float* __restrict__ values,
                               const float* __restrict__ x, float* y, size_t rows, unsigned width) {
    const size_t row = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (row >= rows) return;

    float sum = 0.0f;
#pragma unroll 8
    for (unsigned place = 0; place < width; place++) {
        const unsigned column = columns[place * rows + row];
        const float value = values[place * rows + row];
        // Padding must not read x: zero times an infinity there would be NaN.
        sum += value * (column == PADDING ? 0.0f : x[column]);
    }
    y[row] = sum;
}
