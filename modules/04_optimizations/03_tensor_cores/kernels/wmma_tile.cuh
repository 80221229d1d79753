// What the two WMMA rungs share: a block of eight warps computes 128 x 128 of C, and each warp 64 x 32 of that.
#pragma once

#include <mma.h>

#include "product.cuh"

namespace wmma = nvcuda::wmma;
#if BF16
using Value = __nv_bfloat16;
#else
using Value = __half;
#endif

constexpr int THREADS = 256, TILE = 128, TILE_K = 32;
constexpr int FRAGMENT = 16, WARP_M = 64, WARP_N = 32;

// WMMA chooses the addresses that it reads, so padding is the only cure for bank conflicts.
constexpr int PITCH = TILE_K + 8;
struct alignas(32) SharedTile {
    Value at[TILE][PITCH];
};

// One thread's share of a tile on its way from global to shared memory, with zeros for what lies outside the matrix.
struct TileShare {
    static constexpr int PER_CHUNK = sizeof(uint4) / sizeof(Value), PER_ROW = TILE_K / PER_CHUNK;
    static constexpr int ROWS = THREADS / PER_ROW;
    uint4 chunks[TILE / ROWS];

    __device__ TileShare(const char* matrix, int rows, int row_bytes, int row0, int k0) {
        const int byte = (k0 + threadIdx.x % PER_ROW * PER_CHUNK) * sizeof(Value);
        for (int i = 0; i < TILE / ROWS; i++) {
            const int row = row0 + threadIdx.x / PER_ROW + i * ROWS;
            const uint4* from = reinterpret_cast<const uint4*>(matrix + size_t(row) * row_bytes + byte);
            chunks[i] = row < rows && byte < row_bytes ? *from : uint4{};
        }
    }

    __device__ void store(SharedTile& tile) const {
        for (int i = 0; i < TILE / ROWS; i++) {
            Value* to = &tile.at[threadIdx.x / PER_ROW + i * ROWS][threadIdx.x % PER_ROW * PER_CHUNK];
            *reinterpret_cast<uint4*>(to) = chunks[i];
        }
    }
};

// A fragment is a 16 x 16 matrix spread over the registers of a warp. All 32 lanes make each call together.
struct WarpSums {
    static constexpr int DOWN = WARP_M / FRAGMENT, ACROSS = WARP_N / FRAGMENT;
    const int warp = threadIdx.x / 32;
    const int y = warp / (TILE / WARP_N) * WARP_M, x = warp % (TILE / WARP_N) * WARP_N;
    wmma::fragment<wmma::accumulator, FRAGMENT, FRAGMENT, FRAGMENT, float> sums[DOWN][ACROSS];

    __device__ WarpSums() {
        for (int i = 0; i < DOWN; i++) {
            for (int j = 0; j < ACROSS; j++) wmma::fill_fragment(sums[i][j], 0.0f);
        }
    }

    __device__ __forceinline__ void add_product(const SharedTile& a_tile, const SharedTile& b_tile) {
#pragma unroll
        for (int k = 0; k < TILE_K; k += FRAGMENT) {
            wmma::fragment<wmma::matrix_a, FRAGMENT, FRAGMENT, FRAGMENT, Value, wmma::row_major> a;
            // A row of B is a column of Bᵀ.
            wmma::fragment<wmma::matrix_b, FRAGMENT, FRAGMENT, FRAGMENT, Value, wmma::col_major> b[ACROSS];
            for (int j = 0; j < ACROSS; j++) wmma::load_matrix_sync(b[j], &b_tile.at[x + j * FRAGMENT][k], PITCH);
#pragma unroll
            for (int i = 0; i < DOWN; i++) {
                wmma::load_matrix_sync(a, &a_tile.at[y + i * FRAGMENT][k], PITCH);
                for (int j = 0; j < ACROSS; j++) wmma::mma_sync(sums[i][j], a, b[j], sums[i][j]);
            }
        }
    }

    // WMMA does not say which lane holds which sum, so they go through shared memory to be rounded and bounds-checked.
    __device__ __forceinline__ void store(unsigned short* c, const Operands& in, int2 corner) const {
        __shared__ __align__(32) float scratch[THREADS / 32][FRAGMENT * FRAGMENT];
#pragma unroll
        for (int i = 0; i < DOWN; i++) {
#pragma unroll
            for (int j = 0; j < ACROSS; j++) {
                wmma::store_matrix_sync(scratch[warp], sums[i][j], FRAGMENT, wmma::mem_row_major);
                __syncwarp();  // The whole fragment is there.
                for (int at = threadIdx.x % 32 * 2; at < FRAGMENT * FRAGMENT; at += 64) {
                    const int row = corner.y + y + i * FRAGMENT + at / FRAGMENT;
                    const int col = corner.x + x + j * FRAGMENT + at % FRAGMENT;
                    const float2 pair = *reinterpret_cast<const float2*>(&scratch[warp][at]);
                    store_pair(c, in, row, col, RoundTo<Half>{}(pair.x, pair.y, row, col));
                }
                __syncwarp();  // Every lane has read it, so the next may take its place.
            }
        }
    }
};
