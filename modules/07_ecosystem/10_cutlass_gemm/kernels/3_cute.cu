// CuTe, on which CUTLASS 3 is built, without a GEMM around it. A layout is a shape and strides: a function from a
// coordinate to an offset. Tiling a tensor, and dealing a tile out to threads, are both divisions of layouts.

#include <cub/block/block_reduce.cuh>
#include <cute/tensor.hpp>

using namespace cute;

constexpr int THREADS = 256;

// A block for each row, which its threads keep in registers: EACH elements apiece.
__global__ void __launch_bounds__(THREADS) softmax_of_rows(const float* x, float* y, int rows, int columns) {
    const auto matrix = make_layout(make_shape(rows, columns), make_stride(int64_t(columns), _1{}));
    // This thread's part of this block's row. The same division of a tensor of coordinates says what is past the end.
    const auto mine = [](auto tensor) {
        const auto row = local_tile(tensor(blockIdx.x, _), Shape<Int<THREADS * EACH>>{}, 0);
        return local_partition(row, Layout<Int<THREADS>>{}, threadIdx.x);
    };
    const auto in = mine(make_tensor(make_gmem_ptr(x), matrix));
    auto out = mine(make_tensor(make_gmem_ptr(y), matrix));
    const auto place = mine(make_identity_tensor(shape(matrix)));
    const auto is_inside = [&](int i) { return get<1>(place(i)) < columns; };

    using Reduce = cub::BlockReduce<float, THREADS>;
    __shared__ Reduce::TempStorage room;
    __shared__ float largest, total;
    float values[EACH];
    for (int i = 0; i < EACH; i++) values[i] = is_inside(i) ? in(i) : -INFINITY;
    const float of_block = Reduce(room).Reduce(values, [](float a, float b) { return fmaxf(a, b); });
    if (threadIdx.x == 0) largest = of_block;
    __syncthreads();  // All see it, and the room is free again.
    for (float& value : values) value = __expf(value - largest);
    const float sum = Reduce(room).Sum(values);
    if (threadIdx.x == 0) total = sum;
    __syncthreads();  // All see it.
    const float share = 1 / total;
    for (int i = 0; i < EACH; i++) {
        if (is_inside(i)) out(i) = values[i] * share;
    }
}

// Returns null, or what went wrong.
extern "C" const char* softmax(const float* x, float* y, int rows, int columns, cudaStream_t stream) {
    softmax_of_rows<<<rows, THREADS, 0, stream>>>(x, y, rows, columns);
    const cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
