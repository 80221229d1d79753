// Attention's products by wgmma. They run in the background, in the order in which they were started.
#pragma once

#include "fragments.cuh"
#include "wgmma.cuh"

#if BF16
#define TYPES "k16.f32.bf16.bf16"
#else
#define TYPES "k16.f32.f16.f16"
#endif
#define NAMES_TO_15 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_TO_31 NAMES_TO_15 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"

// The matrix product sums along the rows of both tiles. Attention also sums DOWN their columns, and takes its left
// operand from registers. X0 to X6 are the numbers of the instruction's arguments after the sums.
#define DEFINE_PRODUCTS(COLUMNS, NAMES, X0, X1, X2, X3, X4, X5, X6, ...)                                               \
    template <bool DOWN>                                                                                               \
    __device__ __forceinline__ void multiply(float (&sums)[COLUMNS / 2], unsigned long long a, unsigned long long b,   \
                                             int add) {                                                                \
        asm volatile("{ .reg .pred add; setp.ne.b32 add, %" #X2                                                        \
                     ", 0; wgmma.mma_async.sync.aligned.m64n" #COLUMNS TYPES " {" NAMES "}, %" #X0 ", %" #X1           \
                     ", add, 1, 1, %" #X3 ", %" #X3 "; }"                                                              \
                     : __VA_ARGS__                                                                                     \
                     : "l"(a), "l"(b), "r"(add), "n"(int(DOWN)));                                                      \
    }                                                                                                                  \
    template <bool DOWN>                                                                                               \
    __device__ __forceinline__ void multiply(float (&sums)[COLUMNS / 2], const unsigned (&a)[4], unsigned long long b, \
                                             int add) {                                                                \
        asm volatile("{ .reg .pred add; setp.ne.b32 add, %" #X5                                                        \
                     ", 0; wgmma.mma_async.sync.aligned.m64n" #COLUMNS TYPES " {" NAMES "}, {%" #X0 ", %" #X1          \
                     ", %" #X2 ", %" #X3 "}, %" #X4 ", add, 1, 1, %" #X6 "; }"                                         \
                     : __VA_ARGS__                                                                                     \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(add), "n"(int(DOWN)));                  \
    }
DEFINE_PRODUCTS(32, NAMES_TO_15, 16, 17, 18, 19, 20, 21, 22, SUMS_16("+f", 0))
DEFINE_PRODUCTS(64, NAMES_TO_31, 32, 33, 34, 35, 36, 37, 38, SUMS_16("+f", 0), SUMS_16("+f", 16))
DEFINE_PRODUCTS(128, NAMES_TO_63, 64, 65, 66, 67, 68, 69, 70, SUMS_64("+f", 0))

// Describes the part of a tile that starts at (row, byte); the row is a multiple of 8. Beyond what describe() says, a
// sum down the columns needs to know how far apart the panels are.
template <int ROWS, int BYTES>
__device__ __forceinline__ unsigned long long describe(const Tile<ROWS, BYTES>& tile, int row, int byte) {
    constexpr int PANEL = ROWS * TILE_BYTES;
    const unsigned offset = unsigned(byte / TILE_BYTES * PANEL + row * TILE_BYTES + byte % TILE_BYTES) / 16;
    const unsigned long long corner = describe(tile.bytes) | PANEL / 16 << 16;
    return corner >> 32 << 32 | unsigned(corner) + offset;
}

// Keeps the compiler from moving work on these registers past this point.
template <int COUNT>
__device__ __forceinline__ void pin(float (&sums)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) pin(sums[i]);
}

template <int STEPS>
__device__ __forceinline__ void pin(unsigned (&operand)[STEPS][4]) {
#pragma unroll
    for (int i = 0; i < 4 * STEPS; i++) asm volatile("" : "+r"(operand[i / 4][i % 4])::"memory");
}

// Starts one product, made of step(0) to step(STEPS - 1).
template <int STEPS, class Step>
__device__ __forceinline__ void start_steps(Step step) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int number = 0; number < STEPS; number++) step(number);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// dots = (64 rows of own, from row0) · passingᵀ
template <int OWN, int ROWS>
__device__ __forceinline__ void start_dots(float (&dots)[ROWS / 2], const Tile<OWN>& own, int row0,
                                           const Tile<ROWS>& passing) {
    start_steps<HEAD / 16>([&](int step) {
        multiply<false>(dots, describe(own, row0, step * STEP_BYTES), describe(passing, 0, step * STEP_BYTES),
                        step > 0);
    });
}

template <int ROWS>
__device__ __forceinline__ void start_dots(float (&dots)[ROWS / 2], const Operand<HEAD>& own,
                                           const Tile<ROWS>& passing) {
    start_steps<HEAD / 16>(
        [&](int step) { multiply<false>(dots, own[step], describe(passing, 0, step * STEP_BYTES), step > 0); });
}

// sums += weights · passing
template <int ROWS>
__device__ __forceinline__ void start_weighted(float (&sums)[HEAD / 2], Operand<ROWS>& weights,
                                               const Tile<ROWS>& passing) {
    pin(sums);
    pin(weights);
    start_steps<ROWS / 16>(
        [&](int step) { multiply<true>(sums, weights[step], describe(passing, 16 * step, 0), true); });
}

// Waits for the product that makes `sums`, after which LATER others were started.
template <int LATER = 0, int COUNT>
__device__ __forceinline__ void wait_for(float (&sums)[COUNT]) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(LATER) : "memory");
    pin(sums);
}
