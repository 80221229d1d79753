// A bias's gradient is the sum of dy over all the elements that it was added to. Each kernel here leaves a shorter
// matrix of floats with a column for each channel, which column_sum.cu adds up. There are no atomics, so
// the same input always gives the same bits.
//
// `packed` says that the input, and each of its rows or planes, starts at a multiple of 16 bytes.

#include "floats.cuh"
#include "pitch.cuh"
#include "warp.cuh"

// Adds up `count` packs that lie `stride` elements apart, with BATCH loads in flight at once.
template <int BATCH = LOADS, int N, class T>
__device__ __forceinline__ void add_packs(float (&totals)[N], const T* from, size_t stride, int count) {
#pragma unroll 1
    for (; count >= BATCH; count -= BATCH) {
        float values[BATCH][N];
        for (int pack = 0; pack < BATCH; pack++, from += stride) load_pack(values[pack], from);
        for (int pack = 0; pack < BATCH; pack++) {
            for (int k = 0; k < N; k++) totals[k] += values[pack][k];
        }
    }
    if constexpr (BATCH > 1) add_packs<BATCH / 2>(totals, from, stride, count);
}

// Adds up a band of blockDim.y * depth rows, over blockDim.x * N columns.
template <int N>
__device__ __forceinline__ void sum_band(Matrix<const Float> dy, float* sums, size_t rows, size_t cols, int depth) {
    const unsigned width = blockDim.x * N, across = (cols + width - 1) / width, band = blockIdx.x / across;
    const size_t left = size_t(blockIdx.x % across) * width, col = left + threadIdx.x * N;
    const size_t top = size_t(band) * blockDim.y * depth + threadIdx.y;

    float totals[N] = {};
    if (col < cols && top < rows) {
        const int rows_left = min(size_t(blockDim.y * depth), rows - top);
        const size_t stride = blockDim.y * pitch_of(dy, cols);
        add_packs(totals, start_of_row(dy, top, cols) + col, stride, (rows_left + blockDim.y - 1) / blockDim.y);
    }

    __shared__ float of_thread[THREADS * N];
    const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
    for (int k = 0; k < N; k++) of_thread[thread * N + k] = totals[k];
    __syncthreads();  // Every thread's totals are there for the thread that finishes their column.
    if (thread < width && left + thread < cols) {
        float total = 0;
        for (unsigned y = 0; y < blockDim.y; y++) total += of_thread[y * width + thread];
        sums[band * cols + left + thread] = total;
    }
}

// Launch: blocks of THREADS threads, at most 32 of them along x; one block for each part of each band.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    column_sums(Matrix<const Float> dy, float* sums, size_t rows, size_t cols, int depth, bool packed) {
    packed ? sum_band<Pack<Float>::SIZE>(dy, sums, rows, cols, depth) : sum_band<1>(dy, sums, rows, cols, depth);
}

template <int N>
__device__ __forceinline__ float sum_piece(const Float* piece, int length) {
    constexpr int STRIDE = WARP_SIZE * N;
    const int first = threadIdx.x % WARP_SIZE * N;
    float totals[N] = {}, total = 0;
    add_packs(totals, piece + first, STRIDE, (length - first + STRIDE - 1) / STRIDE);
    for (int k = 0; k < N; k++) total += totals[k];
    return warp_sum(total);
}

// For dy of shape [batch, channels, plane]. `sums` gets a row for each piece of each image.
//
// Launch: blocks of THREADS threads, a warp for each PIECE elements of each plane.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    plane_sums(const Float* dy, float* sums, size_t batch, size_t channels, size_t plane, bool packed) {
    const size_t warp = (size_t(blockIdx.x) * THREADS + threadIdx.x) / WARP_SIZE, pieces = (plane + PIECE - 1) / PIECE;
    const size_t planes_before = warp / pieces, piece = warp % pieces;
    if (planes_before >= batch * channels) return;

    const Float* from = dy + planes_before * plane + piece * PIECE;
    const int length = min(size_t(PIECE), plane - piece * PIECE);
    const float total = packed ? sum_piece<Pack<Float>::SIZE>(from, length) : sum_piece<1>(from, length);
    const size_t image = planes_before / channels, channel = planes_before % channels;
    if (threadIdx.x % WARP_SIZE == 0) sums[(image * pieces + piece) * channels + channel] = total;
}
