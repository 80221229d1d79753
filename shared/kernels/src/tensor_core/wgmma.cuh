// Hopper's tensor core instruction. Four warps, a warpgroup, issue it together. It reads 64 rows of A and up to 256 of
// B straight from shared memory, and runs in the background.
#pragma once

#include "tma.cuh"
#include "wgmma_shapes.cuh"

constexpr int WARPGROUP = 128, WARPGROUP_ROWS = 64;

// Tells wgmma where a tile is and how it is laid out. Addresses and distances count in units of 16 bytes.
__device__ __forceinline__ unsigned long long describe(const char* tile) {
    constexpr unsigned long long EIGHT_ROWS_APART = 8ull * TILE_BYTES / 16 << 32, SWIZZLED_BY_128 = 1ull << 62;
    return (shared_address(tile) & 0x3ffff) / 16 | EIGHT_ROWS_APART | SWIZZLED_BY_128;
}

// The same for a tile in which k runs down the columns. It is cut into panels 128 bytes wide, this many bytes apart.
__device__ __forceinline__ unsigned long long describe_panels(const char* tile, int apart) {
    return describe(tile) | apart / 16 << 16;
}

// Keeps the compiler from moving work on these registers past this point.
__device__ __forceinline__ void pin(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }
__device__ __forceinline__ void pin(int& sum) { asm volatile("" : "+r"(sum)::"memory"); }
__device__ __forceinline__ void pin(unsigned& word) { asm volatile("" : "+r"(word)::"memory"); }

template <class T, int COUNT>
__device__ __forceinline__ void pin(T (&registers)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) pin(registers[i]);
}

// Starts one product, made of the wgmmas of step(0) to step(STEPS - 1). Products run in the order of their starts.
template <int STEPS, class Step>
__device__ __forceinline__ void start_steps(Step step) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int number = 0; number < STEPS; number++) step(number);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Starts to multiply two tiles. The product is added to `sums`, or if not `add`, takes their place. Touching the sums
// before wait_for_products() makes ptxas add waits of its own.
template <class Element, class Sum, int COUNT>
__device__ __forceinline__ void start_product(Sum (&sums)[COUNT], const char* a_tile, const char* b_tile, bool add) {
    const unsigned long long a = describe(a_tile), b = describe(b_tile);
    start_steps<TILE_BYTES / STEP_BYTES>([&](int step) {
        wgmma(Element{}, sums, a + step * STEP_BYTES / 16, b + step * STEP_BYTES / 16, add || step > 0);
    });
}

// Waits for all products but the newest LATER, which frees the shared memory that they read.
template <int LATER>
__device__ __forceinline__ void wait_for_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(LATER) : "memory");
}

// The same, for the product that makes `sums`. The compiler thinks that they were ready all along, and without the pin
// could move a use of them above the wait.
template <int LATER = 0, class Sum, int COUNT>
__device__ __forceinline__ void wait_for_products(Sum (&sums)[COUNT]) {
    wait_for_products<LATER>();
    pin(sums);
}

// The reverse of load_matrices in mma_loop.cuh: lanes 8i to 8i + 7 point at the rows that the warp's registers[i] fill.
__device__ __forceinline__ void store_matrices(char* shared, const unsigned (&registers)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(shared_address(shared)), "r"(registers[0]), "r"(registers[1]), "r"(registers[2]),
                   "r"(registers[3])
                 : "memory");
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
