// The main loop for compute capability 8.0 and later: cp.async fills a ring of swizzled tiles, ldmatrix reads them, and
// mma.sync multiplies. It serves every type of element.
//
// Launch: a row of blocks of 256 threads with 96 KiB of dynamic shared memory, one for each 128 x 128 tile of C.
#pragma once

#include "async_copy.cuh"
#include "product.cuh"

// Adds 16 rows of A times 8 rows of B to 16 x 8 sums. With y = lane / 4 and x = lane % 4 * 2, a lane holds the sums at
// (y, x), (y, x + 1), (y + 8, x) and (y + 8, x + 1).
#define DEFINE_MMA(Element, shape_and_types, SUM)                                                                  \
    __device__ __forceinline__ void mma(Element, Element::Sum* sums, const unsigned* a, const unsigned* b) {       \
        asm("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
            : SUM(sums[0]), SUM(sums[1]), SUM(sums[2]), SUM(sums[3])                                               \
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                                   \
    }
DEFINE_MMA(Fp16, "m16n8k16.row.col.f32.f16.f16.f32", "+f")
DEFINE_MMA(Bf16, "m16n8k16.row.col.f32.bf16.bf16.f32", "+f")
DEFINE_MMA(Tf32, "m16n8k8.row.col.f32.tf32.tf32.f32", "+f")
DEFINE_MMA(Int8, "m16n8k32.row.col.s32.s8.s8.s32", "+r")

// Each lane points at 16 bytes. Those of lanes 8i to 8i + 7 are dealt out to the warp's registers[i], four bytes a
// lane, which is just how mma.sync wants them.
__device__ __forceinline__ void load_matrices(unsigned (&registers)[4], const char* shared) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(registers[0]), "=r"(registers[1]), "=r"(registers[2]), "=r"(registers[3])
                 : "r"(unsigned(__cvta_generic_to_shared(shared)))
                 : "memory");
}

// With PROMOTE, the tensor cores sum one tile at a time and ordinary additions do the rest: see split_precision.
template <class Element, bool PROMOTE = false, bool SWIZZLE = true>
struct MmaLoop {
    using Sum = typename Element::Sum;
    static constexpr int THREADS = 256, TILE = 128, STAGES = 3;
    static constexpr int WARP_M = 64, WARP_N = 32, DOWN = WARP_M / 16, ACROSS = WARP_N / 8;
    struct Stage {
        char a[TILE * TILE_BYTES], b[TILE * TILE_BYTES];
    };

    static __device__ int place(int row, int byte) { return SWIZZLE ? swizzled(row, byte) : row * TILE_BYTES + byte; }

    // Eight threads take a row. What lies outside the matrix arrives as zeros.
    static __device__ __forceinline__ void start_copy(char* tile, const char* matrix, int rows, int row_bytes, int row0,
                                                      int byte0) {
        const int y = threadIdx.x / 8, x = threadIdx.x % 8 * 16;
        const char* from = matrix + size_t(row0 + y) * row_bytes + byte0 + x;
#pragma unroll
        for (int down = 0; down < TILE; down += THREADS / 8) {
            copy_async<16>(tile + place(y, x) + down * TILE_BYTES, from + size_t(down) * row_bytes,
                           row0 + y + down < rows && byte0 + x < row_bytes);
        }
    }

    // Adds the product of the stage's rows from y of A, and from x of B.
    static __device__ __forceinline__ void add_product(Sum (&sums)[DOWN][ACROSS][4], const Stage& stage, int y, int x) {
        const int lane = threadIdx.x % 32;
#pragma unroll
        for (int byte = 0; byte < TILE_BYTES; byte += STEP_BYTES) {
            const char* a_row = stage.a + place(y + lane % 16, byte + lane / 16 * 16);
            const char* b_row = stage.b + place(x + lane / 16 * 8 + lane % 8, byte + lane / 8 % 2 * 16);
            unsigned a[DOWN][4], b[ACROSS / 2][4];
            for (int i = 0; i < DOWN; i++) load_matrices(a[i], a_row + i * 16 * TILE_BYTES);
            for (int j = 0; j < ACROSS / 2; j++) load_matrices(b[j], b_row + j * 16 * TILE_BYTES);
#pragma unroll
            for (int i = 0; i < DOWN; i++) {
                for (int j = 0; j < ACROSS; j++) mma(Element{}, sums[i][j], a[i], &b[j / 2][j % 2 * 2]);
            }
        }
    }

    template <class Out, class Epilogue>
    static __device__ __forceinline__ void run(const Operands& in, Out* c, Epilogue epilogue) {
        extern __shared__ __align__(128) char memory[];
        Stage* ring = reinterpret_cast<Stage*>(memory);
        const int2 corner = Tiles<TILE, TILE>(in).corner(blockIdx.x);
        const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        const int y = warp / (TILE / WARP_N) * WARP_M, x = warp % (TILE / WARP_N) * WARP_N;

        auto start_copies = [&](int tile) {
            if (tile * TILE_BYTES < in.row_bytes) {
                start_copy(ring[tile % STAGES].a, in.a, in.m, in.row_bytes, corner.y, tile * TILE_BYTES);
                start_copy(ring[tile % STAGES].b, in.b, in.n, in.row_bytes, corner.x, tile * TILE_BYTES);
            }
            commit_copies();
        };
        for (int tile = 0; tile < STAGES - 1; tile++) start_copies(tile);

        Sum sums[DOWN][ACROSS][4] = {};
#pragma unroll 1
        for (int tile = 0; tile * TILE_BYTES < in.row_bytes; tile++) {
            wait_for_copies<STAGES - 2>();
            __syncthreads();  // This tile has landed, and everyone has read the last, whose stage is filled next.
            start_copies(tile + STAGES - 1);
            if constexpr (PROMOTE) {
                Sum partial[DOWN][ACROSS][4] = {};
                add_product(partial, ring[tile % STAGES], y, x);
#pragma unroll
                for (int i = 0; i < DOWN * ACROSS; i++) {
                    for (int e = 0; e < 4; e++) sums[i / ACROSS][i % ACROSS][e] += partial[i / ACROSS][i % ACROSS][e];
                }
            } else {
                add_product(sums, ring[tile % STAGES], y, x);
            }
        }

#pragma unroll
        for (int i = 0; i < 2 * DOWN; i++) {
#pragma unroll
            for (int j = 0; j < ACROSS; j++) {
                const int row = corner.y + y + i * 8 + lane / 4, col = corner.x + x + j * 8 + lane % 4 * 2;
                const Sum* pair = &sums[i / 2][j][i % 2 * 2];
                store_pair(c, in, row, col, epilogue(pair[0], pair[1], row, col));
            }
        }
    }
};
