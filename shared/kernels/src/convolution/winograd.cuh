// Winograd's F(4 x 4, 3 x 3). A filter g and a patch d of 6 x 6 pixels give a block of 4 x 4 outputs:
//
//     block = A (G g Gᵀ ⊙ B d Bᵀ) Aᵀ          where ⊙ multiplies element by element
//
// A convolution is a product of polynomials. G and B take the two factors to six points (0, ±1, ±2 and infinity), where
// they multiply as plain numbers, and A brings the product back. The matrices are those of Lavin and Gray, "Fast
// Algorithms for Convolutional Neural Networks" (2016), who call ours Aᵀ, Bᵀ and G.
#pragma once

#include "layer.cuh"

constexpr int BLOCK = 4, WINDOW = 3, TAPS = WINDOW * WINDOW, PATCH = BLOCK + WINDOW - 1;

// clang-format off
__device__ constexpr float G[PATCH][WINDOW] = {
    { 1 / 4.f,         0,        0},
    {-1 / 6.f,  -1 / 6.f, -1 / 6.f},
    {-1 / 6.f,   1 / 6.f, -1 / 6.f},
    {1 / 24.f,  1 / 12.f,  1 / 6.f},
    {1 / 24.f, -1 / 12.f,  1 / 6.f},
    {       0,         0,        1}};
__device__ constexpr float B[PATCH][PATCH] = {
    {4,  0, -5,  0, 1, 0},
    {0, -4, -4,  1, 1, 0},
    {0,  4, -4, -1, 1, 0},
    {0, -2, -1,  2, 1, 0},
    {0,  2, -1, -2, 1, 0},
    {0,  4,  0, -5, 0, 1}};
__device__ constexpr float A[BLOCK][PATCH] = {
    {1, 1,  1, 1,  1, 0},
    {0, 1, -1, 2, -2, 0},
    {0, 1,  1, 4,  4, 0},
    {0, 1, -1, 8, -8, 1}};
// clang-format on

// out = M · in · Mᵀ, where m(i, j) is an element of M. Once the loops are unrolled, those are constants in the code,
// and the zeros cost nothing.
template <int OUT, int IN, class Matrix>
__device__ __forceinline__ void transform(float (&out)[OUT][OUT], Matrix m, const float (&in)[IN][IN]) {
#pragma unroll
    for (int i = 0; i < OUT; i++) {
        float row[IN] = {};  // Of M · in.
#pragma unroll
        for (int k = 0; k < IN * IN; k++) {
            if (m(i, k / IN) != 0) row[k % IN] += m(i, k / IN) * in[k / IN][k % IN];
        }
#pragma unroll
        for (int j = 0; j < OUT; j++) {
            out[i][j] = 0;
#pragma unroll
            for (int k = 0; k < IN; k++) {
                if (m(j, k) != 0) out[i][j] += m(j, k) * row[k];
            }
        }
    }
}

// Each of the 36 points has a matrix of its own, of `size` elements. These move one element of each.
__device__ __forceinline__ void store_points(float* element, size_t size, const float (&points)[PATCH][PATCH]) {
#pragma unroll
    for (int i = 0; i < PATCH * PATCH; i++) element[i * size] = points[i / PATCH][i % PATCH];
}

__device__ __forceinline__ void load_points(float (&points)[PATCH][PATCH], const float* element, size_t size) {
#pragma unroll
    for (int i = 0; i < PATCH * PATCH; i++) points[i / PATCH][i % PATCH] = element[i * size];
}

// A thread's block of y, in a launch with a thread for each plane of an image and each of `blocks`. They count through
// all the images, and the host adds a few of none, to keep the matrices' rows aligned.
struct Block {
    int plane, image, top, left;

    __device__ Block(const Layer& layer, int blocks, size_t number = thread_number()) {
        const Extent in_image = {divide_up(layer.out.rows, BLOCK), divide_up(layer.out.cols, BLOCK)};
        const Index at(number % blocks, 1, in_image);
        plane = number / blocks, image = at.outer, top = at.row * BLOCK, left = at.col * BLOCK;
    }
};

// The transforms mix all the pixels of a patch, so one NaN or infinity spoils outputs whose windows never touch it. No
// sum or product makes it finite again, so it shows here, and those outputs are done over by the definition.
template <int N>
__device__ __forceinline__ bool is_spoiled(const float (&results)[N][N]) {
    float total = 0.0f;
#pragma unroll
    for (int i = 0; i < N * N; i++) total += results[i / N][i % N];
    return !isfinite(total);
}
