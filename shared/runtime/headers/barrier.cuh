// Hopper's barriers in shared memory (mbarrier), and the clusters of blocks that can reach each other's.
#pragma once

__device__ __forceinline__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// The address of a variable's twin in the cluster's block of this rank.
__device__ __forceinline__ unsigned address_in_block(const void* shared, int rank) {
    unsigned twin;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(twin) : "r"(shared_address(shared)), "r"(rank));
    return twin;
}

// A round ends when enough threads have arrived and all expected bytes have landed.
struct Barrier {
    unsigned long long state;

    // A barrier for the block or the cluster must follow, before anyone uses it.
    __device__ void init(int arrivals) {
        init_unpublished(arrivals);
        asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
    }

    // For barriers that only threads signal, and not TMA. One publish() after them serves several.
    __device__ void init_unpublished(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" : : "r"(shared_address(this)), "r"(arrivals) : "memory");
    }
    __device__ static void publish() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(shared_address(this)) : "memory");
    }

    __device__ void arrive_and_expect(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     :
                     : "r"(shared_address(this)), "r"(bytes)
                     : "memory");
    }

    // Arrives at this barrier's twin in a block of the cluster.
    __device__ void arrive_in_block(int rank) {
        asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" : : "r"(address_in_block(this, rank)) : "memory");
    }

    // Writes `value` to the twin of `slot` in a block of the cluster. Its bytes count towards this barrier's twin
    // there.
    __device__ void send_to_block(int rank, float* slot, float value) {
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];"
                     :
                     : "r"(address_in_block(slot, rank)), "f"(value), "r"(address_in_block(this, rank))
                     : "memory");
    }

    // Waits for the end of an even (0) or odd (1) round. A new barrier is in round 0, and round -1 counts as ended.
    __device__ void wait(int parity) {
        asm volatile(
            "{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1; "
            "@!ended bra again; }"
            :
            : "r"(shared_address(this)), "r"(parity)
            : "memory");
    }
};

// Like __syncthreads(), for every thread of the cluster.
__device__ __forceinline__ void sync_cluster() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Its two halves, so that a thread can do other work between them. The arrival orders no memory.
__device__ __forceinline__ void arrive_at_cluster() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
__device__ __forceinline__ void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }
