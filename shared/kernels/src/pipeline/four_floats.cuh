// Moves four neighbouring floats with one instruction. That needs an address that is a multiple of 16 bytes, so in a
// matrix whose rows start elsewhere the floats go one by one. Every `col` here is a multiple of 4.
#pragma once

__device__ __forceinline__ bool rows_are_aligned(const float* matrix, int cols) {
    return size_t(matrix) % sizeof(float4) == 0 && cols % 4 == 0;
}

// The four values from (row, col) onwards of a rows x cols matrix, with zeros for those outside it.
__device__ __forceinline__ float4 load4(const float* matrix, int rows, int cols, int row, int col) {
    const float* from = matrix + size_t(row) * cols + col;
    const int inside = row < rows ? cols - col : 0;
    if (rows_are_aligned(matrix, cols)) return inside > 0 ? *reinterpret_cast<const float4*>(from) : float4{};
    return {inside > 0 ? from[0] : 0.0f, inside > 1 ? from[1] : 0.0f, inside > 2 ? from[2] : 0.0f,
            inside > 3 ? from[3] : 0.0f};
}

// Writes four values from (row, col) onwards of a rows x cols matrix, but for those outside it.
__device__ __forceinline__ void store4(float* matrix, int rows, int cols, int row, int col, const float* values) {
    float* to = matrix + size_t(row) * cols + col;
    const int inside = row < rows ? cols - col : 0;
    if (inside > 0 && rows_are_aligned(matrix, cols)) {
        *reinterpret_cast<float4*>(to) = {values[0], values[1], values[2], values[3]};
    } else {
        for (int i = 0; i < 4; i++) {
            if (i < inside) to[i] = values[i];
        }
    }
}

// Reads four values from an aligned place in shared memory into registers.
__device__ __forceinline__ void read4(float* values, const float* shared) {
    const float4 four = *reinterpret_cast<const float4*>(shared);
    values[0] = four.x, values[1] = four.y, values[2] = four.z, values[3] = four.w;
}

// A block of THREADS threads copies the part of a rows x cols matrix that starts at (row0, col0). A thread starts all
// its loads before it stores the first, so that it waits for memory once.
template <int THREADS, int HEIGHT, int WIDTH>
struct TileCopy {
    static constexpr int ROWS_PER_PASS = THREADS / (WIDTH / 4), PASSES = HEIGHT / ROWS_PER_PASS;
    const int y = threadIdx.x / (WIDTH / 4), x = threadIdx.x % (WIDTH / 4) * 4;
    float4 fours[PASSES];

    __device__ TileCopy(const float* matrix, int rows, int cols, int row0, int col0) {
#pragma unroll
        for (int i = 0; i < PASSES; i++) fours[i] = load4(matrix, rows, cols, row0 + y + i * ROWS_PER_PASS, col0 + x);
    }

    __device__ void store(float (&tile)[HEIGHT][WIDTH]) const {
        for (int i = 0; i < PASSES; i++) *reinterpret_cast<float4*>(&tile[y + i * ROWS_PER_PASS][x]) = fours[i];
    }

    template <int PITCH>
    __device__ void store_transposed(float (&tile)[WIDTH][PITCH]) const {
        for (int i = 0; i < PASSES; i++) {
            const int row = y + i * ROWS_PER_PASS;
            tile[x][row] = fours[i].x, tile[x + 1][row] = fours[i].y;
            tile[x + 2][row] = fours[i].z, tile[x + 3][row] = fours[i].w;
        }
    }
};
