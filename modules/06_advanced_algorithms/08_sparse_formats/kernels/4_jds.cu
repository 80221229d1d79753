// New: JDS sorts the rows, longest first, and then stores them as ELL does. The rows that have a nth entry are now the
// first ones, so nothing is padded, and a warp's rows are about equally long.
//
// Launch: blocks of 256 threads, one thread for each row. `starts` has where each run of nth entries begins, then the
// end twice.

extern "C" __global__ void jds(const unsigned* order, const unsigned* starts, const unsigned* columns,
                               const float* values, const float* x, float* y, size_t rows) {
    const size_t rank = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (rank >= rows) return;

    float sum = 0.0f;
    for (unsigned place = 0; starts[place] + rank < starts[place + 1]; place++) {
        const size_t entry = starts[place] + rank;
        sum += values[entry] * x[columns[entry]];
    }
    y[order[rank]] = sum;
}
