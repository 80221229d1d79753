// Hopper's tensor core instruction. Four warps, a warpgroup, issue it together. It reads 64 rows of A and up to 256 of
// B straight from shared memory, and runs in the background.
#pragma once

#include "tma.cuh"

constexpr int WARPGROUP = 128, WARPGROUP_ROWS = 64;

// Tells wgmma where a tile is and how it is laid out. Addresses and distances count in units of 16 bytes.
__device__ __forceinline__ unsigned long long describe(const char* tile) {
    constexpr unsigned long long EIGHT_ROWS_APART = 8ull * TILE_BYTES / 16 << 32, SWIZZLED_BY_128 = 1ull << 62;
    return (shared_address(tile) & 0x3ffff) / 16 | EIGHT_ROWS_APART | SWIZZLED_BY_128;
}

// Every register of sums has to be named in the instruction: 64 of them for 128 columns, and 128 for 256.
#define NAMES_TO_63                                                                    \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "           \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, " \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_TO_127                                                                               \
    NAMES_TO_63                                                                                    \
    ", "                                                                                           \
    "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "             \
    "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "             \
    "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
    "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define SUMS_4(SUM, i) SUM(sums[i]), SUM(sums[i + 1]), SUM(sums[i + 2]), SUM(sums[i + 3])
#define SUMS_16(SUM, i) SUMS_4(SUM, i), SUMS_4(SUM, i + 4), SUMS_4(SUM, i + 8), SUMS_4(SUM, i + 12)
#define SUMS_64(SUM, i) SUMS_16(SUM, i), SUMS_16(SUM, i + 16), SUMS_16(SUM, i + 32), SUMS_16(SUM, i + 48)

// `options` says, for the types that have the choice, that neither operand is negated or transposed.
#define DEFINE_WGMMA(Element, depth_and_types, options, SUM)                                                           \
    __device__ __forceinline__ void wgmma(Element, Element::Sum(&sums)[64], unsigned long long a,                      \
                                          unsigned long long b, int add) {                                             \
        asm volatile("{ .reg .pred add; setp.ne.b32 add, %66, 0; wgmma.mma_async.sync.aligned.m64n128" depth_and_types \
                     " {" NAMES_TO_63 "}, %64, %65, add" options "; }"                                                 \
                     : SUMS_64(SUM, 0)                                                                                 \
                     : "l"(a), "l"(b), "r"(add));                                                                      \
    }                                                                                                                  \
    __device__ __forceinline__ void wgmma(Element, Element::Sum(&sums)[128], unsigned long long a,                     \
                                          unsigned long long b, int add) {                                             \
        asm volatile(                                                                                                  \
            "{ .reg .pred add; setp.ne.b32 add, %130, 0; wgmma.mma_async.sync.aligned.m64n256" depth_and_types         \
            " {" NAMES_TO_127 "}, %128, %129, add" options "; }"                                                       \
            : SUMS_64(SUM, 0), SUMS_64(SUM, 64)                                                                        \
            : "l"(a), "l"(b), "r"(add));                                                                               \
    }
DEFINE_WGMMA(Fp16, "k16.f32.f16.f16", ", 1, 1, 0, 0", "+f")
DEFINE_WGMMA(Bf16, "k16.f32.bf16.bf16", ", 1, 1, 0, 0", "+f")
DEFINE_WGMMA(Tf32, "k8.f32.tf32.tf32", ", 1, 1", "+f")
DEFINE_WGMMA(Int8, "k32.s32.s8.s8", "", "+r")

// Starts to multiply two tiles. The product is added to `sums`, or if not `add`, takes their place. Touching the sums
// before wait_for_products() makes ptxas add waits of its own.
template <class Element, class Sum, int COUNT>
__device__ __forceinline__ void start_product(Sum (&sums)[COUNT], const char* a_tile, const char* b_tile, bool add) {
    const unsigned long long a = describe(a_tile), b = describe(b_tile);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int byte = 0; byte < TILE_BYTES; byte += STEP_BYTES) {
        wgmma(Element{}, sums, a + byte / 16, b + byte / 16, add || byte > 0);
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void pin(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }
__device__ __forceinline__ void pin(int& sum) { asm volatile("" : "+r"(sum)::"memory"); }

template <class Sum, int COUNT>
__device__ __forceinline__ void wait_for_products(Sum (&sums)[COUNT]) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    // The compiler thinks that the sums were ready all along, and could move a use of them above the wait.
#pragma unroll
    for (int i = 0; i < COUNT; i++) pin(sums[i]);
}

// Each warp holds 16 rows, as a row of mma.sync's 16 x 8 blocks. This is where sums[i] and sums[i + 1] lie in them.
__device__ __forceinline__ int2 place_of_pair(int i) {
    const int lane = threadIdx.x % 32;
    return {i / 4 * 8 + lane % 4 * 2, i % 4 * 4 + lane / 4};
}

// Writes a warp's sums, whose corner in C is (row0, col0), from registers.
template <class Sum, int COUNT, class Out, class Epilogue>
__device__ __forceinline__ void store_sums(const Sum (&sums)[COUNT], Out* c, const Operands& in, int row0, int col0,
                                           Epilogue epilogue) {
#pragma unroll
    for (int i = 0; i < COUNT; i += 2) {
        const int row = row0 + place_of_pair(i).y, col = col0 + place_of_pair(i).x;
        store_pair(c, in, row, col, epilogue(sums[i], sums[i + 1], row, col));
    }
}
