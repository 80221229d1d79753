// Adds up the rows of a matrix of floats: the partial sums that the blocks of an earlier kernel have left. Unlike
// atomics it keeps one order, and so gives the same bits in every run. There may be a thousand rows of a few columns,
// so several threads may share each sum.
//
// Launch: blocks of THREADS threads, with WIDTH columns for each along x, and the shares along y. The grid has the
// columns along x, bands of `band` rows along y, and one or two matrices along z. Each band gives a row of totals.

#include "floats.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    column_sum(const float* parts, Float* first_totals, Float* second_totals, size_t rows, size_t cols, unsigned band,
               bool accumulate) {
    Float* totals = blockIdx.z == 0 ? first_totals : second_totals;
    if (!totals) return;
    const size_t column = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) * WIDTH, top = size_t(blockIdx.y) * band;
    const unsigned depth = column < cols ? min(size_t(band), rows - top) : 0;
    parts += (blockIdx.z * rows + top) * cols + column;
    totals += blockIdx.y * cols + column;

    // A batch of loads is in flight at once. A plain loop would wait for each before it started the next.
    float sums[WIDTH] = {};
    for (unsigned first = threadIdx.y; first < depth; first += BATCH * blockDim.y) {
        float terms[BATCH][WIDTH] = {};
        for (unsigned i = 0, row = first; i < BATCH; i++, row += blockDim.y) {
            if (row < depth) load_pack(terms[i], parts + row * cols);
        }
        for (int i = 0; i < BATCH; i++) {
            for (int k = 0; k < WIDTH; k++) sums[k] += terms[i][k];
        }
    }

    __shared__ float shares[WIDTH][THREADS];
    for (int k = 0; k < WIDTH; k++) shares[k][threadIdx.y * blockDim.x + threadIdx.x] = sums[k];
    __syncthreads();  // Every share is there to be added.
    if (threadIdx.y > 0 || column >= cols) return;
    float earlier[WIDTH] = {};
    if (accumulate) load_pack(earlier, totals);
#pragma unroll 8
    for (unsigned share = 1; share < blockDim.y; share++) {
        for (int k = 0; k < WIDTH; k++) sums[k] += shares[k][share * blockDim.x + threadIdx.x];
    }
    for (int k = 0; k < WIDTH; k++) sums[k] += earlier[k];
    store_pack(totals, sums);
}
