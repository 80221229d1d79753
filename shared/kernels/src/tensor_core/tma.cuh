// Hopper's tensor memory accelerator (TMA), which copies a whole tile at one thread's request and reports on a Barrier.
#pragma once

#include "barrier.cuh"
#include "product.cuh"

// Made by the host: a matrix's address and shape, and the shape and swizzle of the box that one copy moves. What lies
// outside the matrix is read as zeros and never written, so the kernels need no bounds checks.
struct alignas(64) TensorMap {
    char opaque[128];
};

struct TensorMaps {
    TensorMap a, b, c;
};

// TMA needs every row to start at a multiple of 16 bytes. Where those of C do not, its map is blank.
template <class Out>
__device__ __forceinline__ bool has_map(const Out* c, int n) {
    return size_t(c) % 16 == 0 && n * sizeof(Out) % 16 == 0;
}

// The swizzle repeats every eight rows and goes by address, so tiles must start at a multiple of 1024 bytes.
template <class Layout>
__device__ __forceinline__ Layout& dynamic_shared() {
    extern __shared__ __align__(1024) char aligned_memory[];
    return *reinterpret_cast<Layout*>(aligned_memory);
}

// Starts to copy the box whose corner is (row, byte). Its bytes count towards `landed`.
__device__ __forceinline__ void load_box(void* tile, const TensorMap& map, int row, int byte, Barrier& landed) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
        :
        : "r"(shared_address(tile)), "l"(&map), "r"(byte), "r"(row), "r"(shared_address(&landed))
        : "memory");
}

// The same, but one read fills `tile` and counts towards `landed` in each of the cluster's blocks.
template <int BLOCKS>
__device__ __forceinline__ void multicast_box(void* tile, const TensorMap& map, int row, int byte, Barrier& landed) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        " [%0], [%1, {%2, %3}], [%4], %5;"
        :
        : "r"(shared_address(tile)), "l"(&map), "r"(byte), "r"(row), "r"(shared_address(&landed)),
          "h"(static_cast<unsigned short>((1 << BLOCKS) - 1))
        : "memory");
}

// The same two for a batch of matrices, whose map has a third dimension.
template <int BLOCKS = 1>
__device__ __forceinline__ void load_box(void* tile, const TensorMap& map, int matrix, int row, int byte,
                                         Barrier& landed) {
    if constexpr (BLOCKS == 1) {
        asm volatile(
            "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], "
            "[%5];"
            :
            : "r"(shared_address(tile)), "l"(&map), "r"(byte), "r"(row), "r"(matrix), "r"(shared_address(&landed))
            : "memory");
    } else {
        asm volatile(
            "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
            " [%0], [%1, {%2, %3, %4}], [%5], %6;"
            :
            : "r"(shared_address(tile)), "l"(&map), "r"(byte), "r"(row), "r"(matrix), "r"(shared_address(&landed)),
              "h"(static_cast<unsigned short>((1 << BLOCKS) - 1))
            : "memory");
    }
}

// The same for a map of four dimensions: batches of batches, such as the heads of sequences.
__device__ __forceinline__ void load_box(void* tile, const TensorMap& map, int batch, int matrix, int row, int byte,
                                         Barrier& landed) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5}], "
        "[%6];"
        :
        : "r"(shared_address(tile)), "l"(&map), "r"(byte), "r"(row), "r"(matrix), "r"(batch),
          "r"(shared_address(&landed))
        : "memory");
}

// With an im2col map, a box's rows are windows of images. This starts to copy 128 bytes of channels, from `byte`, at
// tap (r, s) of each. The first window starts at (top, left).
__device__ __forceinline__ void load_im2col_box(void* tile, const TensorMap& map, int image, int top, int left, int r,
                                                int s, int byte, Barrier& landed) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};"
        :
        : "r"(shared_address(tile)), "l"(&map), "r"(byte), "r"(left), "r"(top), "r"(image),
          "r"(shared_address(&landed)), "h"(static_cast<unsigned short>(s)), "h"(static_cast<unsigned short>(r))
        : "memory");
}

// A plain run of bytes needs no map. Its length and both addresses are multiples of 16.
template <int BYTES>
__device__ __forceinline__ void load_bytes(void* shared, const void* global, Barrier& landed) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 :
                 : "r"(shared_address(shared)), "l"(global), "n"(BYTES), "r"(shared_address(&landed))
                 : "memory");
}

// Fetches a map ahead of its first use.
__device__ __forceinline__ void prefetch_map(const TensorMap& map) {
    asm volatile("prefetch.tensormap [%0];" : : "l"(&map) : "memory");
}

// Lets TMA see what this thread has written to shared memory.
__device__ __forceinline__ void publish_to_tma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__device__ __forceinline__ void store_box(const TensorMap& map, int row, int byte, const void* tile) {
    asm volatile(
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;"
        :
        : "l"(&map), "r"(byte), "r"(row), "r"(shared_address(tile))
        : "memory");
}

__device__ __forceinline__ void store_box(const TensorMap& map, int matrix, int row, int byte, const void* tile) {
    asm volatile(
        "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4]; cp.async.bulk.commit_group;"
        :
        : "l"(&map), "r"(byte), "r"(row), "r"(matrix), "r"(shared_address(tile))
        : "memory");
}

// For a map of four dimensions. The boxes that are added before one commit_stores() count as one store.
__device__ __forceinline__ void add_store(const TensorMap& map, int batch, int matrix, int row, int byte,
                                          const void* tile) {
    asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];"
                 :
                 : "l"(&map), "r"(byte), "r"(row), "r"(matrix), "r"(batch), "r"(shared_address(tile))
                 : "memory");
}
__device__ __forceinline__ void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Waits until this thread's stores, but for the newest PENDING, have read their shared memory.
template <int PENDING>
__device__ __forceinline__ void wait_for_stores() {
    asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(PENDING) : "memory");
}
