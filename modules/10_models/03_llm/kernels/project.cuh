// A matrix times a vector. At batch 1 each weight is read once and used once, so what counts is to keep the memory
// busy.
//
// A block takes a few rows, and its threads split the columns. Each loads all of its weights into registers first, and
// only then waits for the kernel before. With dependent launch, those loads fly while that kernel still runs.
#pragma once

#include "dependent_launch.cuh"
#include "floats.cuh"
#include "warp.cuh"

#if INT8
using Weight = unsigned char;  // 128 more than the integer that it stands for.
using Packed = uint2;
#else
using Weight = Float;
using Packed = uint4;
#endif
// The weights that one load brings.
constexpr int PACK = sizeof(Packed) / sizeof(Weight);

// Every row, of weights or of activations, ends in zeros that make it a whole number of packs.
__host__ __device__ constexpr int padded(int columns) { return (columns + 7) / 8 * 8; }

struct Matrix {
    const Weight* weights;
    const float* scales;  // For INT8: one for each row.
    const float* biases;  // Null if there are none.
};

// The RMSNorm in front of a matrix.
struct Norm {
    const float* gains;
    float epsilon;
};

// How blocks share out a matrix.
template <int COLUMNS_, int THREADS_, int ROWS_>
struct Tile {
    static constexpr int COLUMNS = COLUMNS_, THREADS = THREADS_, ROWS = ROWS_;
    // At 64 registers a thread, an SM holds 1024 threads, of several kernels if need be. A prompt's loop needs more.
    static constexpr int RESIDENT = PROMPT ? 1 : 1024 / THREADS;
};

// The row in one of a block's slots. Two neighbouring slots hold rows that are APART apart, and are needed together.
template <class Tile, int APART>
__device__ __forceinline__ int row_in(int slot) {
    const unsigned pair = (blockIdx.x * Tile::ROWS + slot) / 2;
    return pair / APART * 2 * APART + pair % APART + slot % 2 * APART;
}

__device__ __forceinline__ void prefetch_to_l2(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

__device__ __forceinline__ void unpack(float (&values)[PACK], const Packed& pack) {
#if INT8
    // Converting an integer is slow. As the lowest byte of the float 2^23 it needs only a subtraction.
    const unsigned words[] = {pack.x, pack.y};
#pragma unroll
    for (int i = 0; i < PACK; i++) {
        values[i] = __uint_as_float(__byte_perm(words[i / 4], 0x4b000000, 0x7540 + i % 4)) - (0x1p23f + 128);
    }
#else
    load_pack(values, reinterpret_cast<const Weight*>(&pack));
#endif
}

__device__ __forceinline__ void load_floats(float (&values)[PACK], const float* from) {
#pragma unroll
    for (int i = 0; i < PACK; i += 4) load_pack(reinterpret_cast<float (&)[4]>(values[i]), from + i);
}

// Adds up ROWS sums over a warp at once. At each step a lane keeps half of its sums, and hands the others to its
// partner. That takes 9 shuffles for 8 rows, and not 40. A lane returns the total of row lane / (32 / ROWS).
template <int ROWS>
__device__ __forceinline__ float warp_sums(float (&sums)[ROWS]) {
#pragma unroll
    for (int distance = WARP_SIZE / 2; distance > 0; distance /= 2) {
        const int half = ROWS * distance / WARP_SIZE;
        const bool keeps_upper = threadIdx.x & distance;
#pragma unroll
        for (int i = 0; i < half; i++) {
            const float kept = keeps_upper ? sums[half + i] : sums[i], given = keeps_upper ? sums[i] : sums[half + i];
            sums[i] = kept + __shfl_xor_sync(ALL_LANES, given, distance);
        }
        if (half == 0) sums[0] += __shfl_xor_sync(ALL_LANES, sums[0], distance);
    }
    return sums[0];
}

// Multiplies a matrix of ALL_ROWS rows by each token's row of x, which is first normalized if NORMALIZES.
// Calls finish(token, row, value, the value of the row's partner) once for each result.
template <class Tile, int ALL_ROWS, int APART, bool NORMALIZES, class Finish>
__device__ __forceinline__ void project(Matrix matrix, Norm norm, const float* x, int tokens, Finish finish) {
    constexpr int PITCH = padded(Tile::COLUMNS), ROWS = Tile::ROWS, WARPS = Tile::THREADS / WARP_SIZE;
    constexpr int STRIDE = Tile::THREADS * PACK, STEPS = (PITCH + STRIDE - 1) / STRIDE;
    __shared__ float sums_of_warp[WARPS][ROWS], squares_of_warp[WARPS];
    const int lane = threadIdx.x % WARP_SIZE, warp = threadIdx.x / WARP_SIZE;
    allow_next_kernel();

    Packed held[STEPS][ROWS];
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        const int column = step * STRIDE + threadIdx.x * PACK;
        if (column >= PITCH) break;
#pragma unroll
        for (int slot = 0; slot < ROWS; slot++) {
            const size_t row = min(row_in<Tile, APART>(slot), ALL_ROWS - 1);
            // A streaming load, which leaves the caches to what will be read again.
            held[step][slot] = __ldcs(reinterpret_cast<const Packed*>(matrix.weights + row * PITCH + column));
        }
        if (NORMALIZES) prefetch_to_l2(norm.gains + column);
    }
    // The first threads will finish a row each.
    const int own_row = row_in<Tile, APART>(threadIdx.x);
    const bool has_row = threadIdx.x < ROWS && own_row < ALL_ROWS;
    const float scale = INT8 && has_row ? matrix.scales[own_row] : 1;
    const float bias = matrix.biases && has_row ? matrix.biases[own_row] : 0;

    wait_for_last_kernel();
    for (int token = 0; token < tokens; token++) {
        float sums[ROWS] = {}, squares = 0;
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            const int column = step * STRIDE + threadIdx.x * PACK;
            if (column >= PITCH) break;
            float inputs[PACK], factors[PACK];
            load_floats(inputs, x + token * PITCH + column);
            if (NORMALIZES) {
                load_floats(factors, norm.gains + column);
#pragma unroll
                for (int i = 0; i < PACK; i++) squares += inputs[i] * inputs[i], inputs[i] *= factors[i];
            }
#pragma unroll
            for (int slot = 0; slot < ROWS; slot++) {
                unpack(factors, held[step][slot]);
#pragma unroll
                for (int i = 0; i < PACK; i++) sums[slot] += factors[i] * inputs[i];
            }
        }

        const float sum = warp_sums(sums);
        if (NORMALIZES) squares = warp_sum(squares);
        if (token > 0) __syncthreads();  // The last token's sums have been read.
        if (lane % (WARP_SIZE / ROWS) == 0) sums_of_warp[warp][lane / (WARP_SIZE / ROWS)] = sum;
        if (NORMALIZES && lane == 0) squares_of_warp[warp] = squares;
        __syncthreads();  // Every warp has written its sums.

        if (threadIdx.x < ROWS) {
            float total = 0, all_squares = 0;
#pragma unroll
            for (int other = 0; other < WARPS; other++) {
                total += sums_of_warp[other][threadIdx.x];
                if (NORMALIZES) all_squares += squares_of_warp[other];
            }
            // The norm divides all of x by one number, so that can as well be done to the product.
            if (NORMALIZES) total *= rsqrtf(all_squares / Tile::COLUMNS + norm.epsilon);
            const float value = total * scale + bias, partner = __shfl_xor_sync((1 << ROWS) - 1, value, 1);
            if (has_row) finish(token, own_row, value, partner);
        }
    }
}
