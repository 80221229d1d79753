// Back to one pass, and safely: each thread keeps a running mean, and the squared distances from it. Then the threads'
// results are merged in pairs. moments.cuh has both steps. The price is a division for each element.
//
// Launch: a block of THREADS for each row.

#include "block_tree.cuh"
#include "last_pass.cuh"
#include "moments.cuh"

extern "C" __global__ void welford(const Float* x, Float* y, const Float* weight, const Float* bias, float* saved,
                                   size_t rows, int cols, float epsilon) {
    x += size_t(blockIdx.x) * cols;

    Moments own{};
    for (int i = threadIdx.x; i < cols; i += THREADS) own.add(to_float(x[i]));

    last_pass(add_over_block<THREADS>(own).statistics(), x, y, weight, bias, saved, rows, cols, epsilon);
}
