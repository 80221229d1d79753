// A block in three warpgroups: a producer, one of whose threads asks TMA for tiles, and two consumers that use them.
#pragma once

#include "warp.cuh"
#include "wgmma.cuh"

constexpr int CONSUMERS = 2, CONSUMER_WARPS = CONSUMERS * WARPGROUP / WARP_SIZE;

// Slots that the producer fills and the consumers empty, round and round.
template <class Slot, int STAGES>
struct Ring {
    Slot slots[STAGES];
    Barrier full[STAGES], empty[STAGES];

    // A place in the ring, and whether this is an even or an odd trip round it.
    struct Cursor {
        int stage = 0, parity = 0;

        __device__ int advance() {
            const int passed = stage;
            if (++stage == STAGES) stage = 0, parity ^= 1;
            return passed;
        }
    };

    // A barrier for the block must follow.
    __device__ void init() {
        if (threadIdx.x >= STAGES) return;
        full[threadIdx.x].init(1);
        empty[threadIdx.x].init(CONSUMER_WARPS);
    }

    // Waits until the next slot is empty, and calls load(slot, barrier) to start that many bytes on their way.
    template <class Load>
    __device__ __forceinline__ void fill(Cursor& at, int bytes, Load load) {
        empty[at.stage].wait(at.parity ^ 1);
        full[at.stage].arrive_and_expect(bytes);
        load(slots[at.stage], full[at.stage]);
        at.advance();
    }

    // Waits until the next slot is full, and returns its number.
    __device__ int take(Cursor& at) {
        full[at.stage].wait(at.parity);
        return at.advance();
    }

    // Each consumer warp calls this when it has read a slot.
    __device__ void release(int stage) {
        __syncwarp();  // Lane 0 speaks for lanes that have all finished reading.
        if (threadIdx.x % WARP_SIZE != 0) return;
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(shared_address(&empty[stage])) : "memory");
    }
};

// Like __syncthreads(), but for the consumers alone. A block has 16 such barriers, and __syncthreads() uses number 0.
__device__ __forceinline__ void sync_consumers() {
    asm volatile("bar.sync 1, %0;" : : "n"(CONSUMERS * WARPGROUP) : "memory");
}

// Calls produce() in one thread, and consume(warp) in the consumers. The producer keeps only that many REGISTERS, so
// that they can have more than their share.
template <int REGISTERS, class Produce, class Consume>
__device__ __forceinline__ void take_roles(Produce produce, Consume consume) {
    if (threadIdx.x < WARPGROUP) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(REGISTERS));
        if (threadIdx.x == 0) produce();
    } else {
        constexpr int AT_LAUNCH = 168;  // 64 Ki registers among 384 threads, rounded down to a multiple of 8.
        asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(AT_LAUNCH + (AT_LAUNCH - REGISTERS) / CONSUMERS));
        // The shuffle tells the compiler that all lanes agree, so it works out the descriptors once for the warp.
        consume(__shfl_sync(ALL_LANES, (threadIdx.x - WARPGROUP) / WARP_SIZE, 0));
    }
}
