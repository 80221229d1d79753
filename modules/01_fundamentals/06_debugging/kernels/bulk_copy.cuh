// On Hopper, one thread can ask for a whole tile. The copy runs in the background, and counts its bytes at a barrier.
#pragma once

#include "barrier.cuh"
#include "common.cuh"

struct alignas(16) Stage {
    unsigned tile[THREADS];
    Barrier full;

    // The whole block calls this.
    __device__ void init() {
        if (threadIdx.x == 0) full.init(1);
        __syncthreads();  // The barrier is ready.
    }

    __device__ void start_copy(const unsigned* from, unsigned bytes) {
        if (bytes == 0) return;
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                     :
                     : "r"(shared_address(tile)), "l"(from), "r"(bytes), "r"(shared_address(&full))
                     : "memory");
    }

    // This thread's value. What the copy has left comes from x.
    __device__ unsigned own_value(const unsigned* x, unsigned n, unsigned bytes) const {
        return threadIdx.x < bytes / sizeof(unsigned) ? tile[threadIdx.x] : value_at(x, global_index(), n);
    }
};

// The bytes of this block's values that a bulk copy can take: it moves multiples of 16.
__device__ inline unsigned bytes_to_copy(unsigned n) { return min(n - blockIdx.x * THREADS, THREADS) / 4 * 16; }
