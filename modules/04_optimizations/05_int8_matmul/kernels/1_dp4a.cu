// A register-tiled matmul, as in tiled_matmul, on words of four bytes. One dp4a multiplies the four pairs in two words
// and adds them all to a sum.
//
// Launch: a row of blocks of 256 threads, one for each 128 x 128 tile of C.

#include "product.cuh"

constexpr int THREADS = 256, TILE = 128, WORDS = 8, SIDE = 16, PER_THREAD = TILE / SIDE;

#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 4
// NVRTC before 12.4 may declare it and never define it.
#define __dp4a own_dp4a
__device__ int own_dp4a(int a, int b, int sum) {
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}
#endif

// Each thread brings 16 bytes. The tile is transposed, so that neighbouring lanes later read neighbouring words.
__device__ void load_tile(int (&tile)[WORDS][TILE + 4], const char* matrix, int rows, int row_bytes, int row0,
                          int byte0) {
    const int y = threadIdx.x / 2, x = threadIdx.x % 2 * 4, byte = byte0 + x * sizeof(int);
    const int4* from = reinterpret_cast<const int4*>(matrix + size_t(row0 + y) * row_bytes + byte);
    const int4 words = row0 + y < rows && byte < row_bytes ? *from : int4{};
    tile[x][y] = words.x, tile[x + 1][y] = words.y, tile[x + 2][y] = words.z, tile[x + 3][y] = words.w;
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) dp4a(Operands in, int* c) {
    __shared__ int a_tile[WORDS][TILE + 4], b_tile[WORDS][TILE + 4];
    const int2 corner = Tiles<TILE, TILE>(in).corner(blockIdx.x);
    const int y = threadIdx.x / SIDE, x = threadIdx.x % SIDE;

    int sums[PER_THREAD][PER_THREAD] = {};
    for (int byte = 0; byte < in.row_bytes; byte += WORDS * sizeof(int)) {
        load_tile(a_tile, in.a, in.m, in.row_bytes, corner.y, byte);
        load_tile(b_tile, in.b, in.n, in.row_bytes, corner.x, byte);
        __syncthreads();  // The tiles are whole.
#pragma unroll 2
        for (int word = 0; word < WORDS; word++) {
            for (int i = 0; i < PER_THREAD; i++) {
                for (int j = 0; j < PER_THREAD; j++) {
                    sums[i][j] = __dp4a(a_tile[word][y + i * SIDE], b_tile[word][x + j * SIDE], sums[i][j]);
                }
            }
        }
        __syncthreads();  // Everyone has read them, so they may be overwritten.
    }

#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
#pragma unroll
        for (int j = 0; j < PER_THREAD; j++) {
            const int row = corner.y + y + i * SIDE, col = corner.x + x + j * SIDE;
            if (row < in.m && col < in.n) c[size_t(row) * in.n + col] = sums[i][j];
        }
    }
}
