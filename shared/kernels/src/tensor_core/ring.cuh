// Warp specialisation: one warpgroup is the producer, one of whose threads asks TMA for tiles, and the others are
// consumers that use them.
//
//     producer  -- TMA -->  ring of slots  -- full -->  consumers
//         ^                                                 |
//         +---------------------- empty --------------------+
#pragma once

#include "warp.cuh"
#include "wgmma.cuh"

#ifndef CONSUMER_GROUPS
#define CONSUMER_GROUPS 2
#endif
constexpr int CONSUMERS = CONSUMER_GROUPS, CONSUMER_WARPS = CONSUMERS * WARPGROUP / WARP_SIZE;

// Slots that the producer fills and the consumers empty, round and round. Where the BLOCKS of a cluster fill each
// other's slots by multicast, a slot is empty only when all of them have read it.
template <class Slot, int STAGES, int BLOCKS = 1>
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

    // A barrier for the block, or the cluster, must follow.
    __device__ void init() {
        if (threadIdx.x >= STAGES) return;
        full[threadIdx.x].init_unpublished(1);
        empty[threadIdx.x].init(BLOCKS * CONSUMER_WARPS);
    }

    // Waits until the next slot is empty, and calls load(slot, barrier) to start copying that many bytes.
    template <class Load>
    __device__ __forceinline__ void fill(Cursor& at, int bytes, Load load) {
        empty[at.stage].wait(at.parity ^ 1);
        full[at.stage].arrive_and_expect(bytes);
        load(slots[at.stage], full[at.stage]);
        at.advance();
    }

    // Waits until every slot has been read. After that, no other block will arrive at this one's barriers.
    __device__ void drain(Cursor at) {
        for (int i = 0; i < STAGES; i++, at.advance()) empty[at.stage].wait(at.parity ^ 1);
    }

    // Waits until the next slot is full, and returns its number.
    __device__ int take(Cursor& at) {
        full[at.stage].wait(at.parity);
        return at.advance();
    }

    // Each consumer warp calls this when it has read a slot.
    __device__ void release(int stage) {
        const int lane = threadIdx.x % WARP_SIZE;
        __syncwarp();  // One lane speaks for lanes that have all finished reading.
        if constexpr (BLOCKS == 1) {
            if (lane == 0) empty[stage].arrive();
        } else {
            if (lane < BLOCKS) empty[stage].arrive_in_block(lane);
        }
    }
};

// Like __syncthreads(), but for the consumers alone. A block has 16 such barriers, and __syncthreads() uses number 0.
__device__ __forceinline__ void sync_consumers() {
    asm volatile("bar.sync 1, %0;" : : "n"(CONSUMERS * WARPGROUP) : "memory");
}

// Calls produce() in the first warpgroup, and consume() in the others. The first keeps only that many REGISTERS, so
// that they can have more than their share. A lone consumer has all that a thread can name already.
template <int REGISTERS, class Produce, class Consume>
__device__ __forceinline__ void share_registers(bool is_first, Produce produce, Consume consume) {
    constexpr int AT_LAUNCH = 65536 / ((1 + CONSUMERS) * WARPGROUP) / 8 * 8;
    constexpr int GAINED = (AT_LAUNCH - REGISTERS) / CONSUMERS / 8 * 8;
    if (is_first) {
        if constexpr (CONSUMERS > 1) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(REGISTERS));
        produce();
    } else {
        if constexpr (CONSUMERS > 1) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(AT_LAUNCH + GAINED));
        consume();
    }
}

// The usual roles: produce() in one thread, and consume(warp) in the consumers.
template <int REGISTERS, class Produce, class Consume>
__device__ __forceinline__ void take_roles(Produce produce, Consume consume) {
    share_registers<REGISTERS>(
        threadIdx.x < WARPGROUP,
        [&] {
            if (threadIdx.x == 0) produce();
        },
        // The shuffle tells the compiler that all lanes agree, so it works out the descriptors once for the warp.
        [&] { consume(__shfl_sync(ALL_LANES, (threadIdx.x - WARPGROUP) / WARP_SIZE, 0)); });
}

// True in one lane of a warp. Unlike a test of threadIdx, it lets the compiler keep TMA's operands in the warp's own
// registers, where it needs them.
__device__ __forceinline__ bool is_elected() {
    unsigned elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}
