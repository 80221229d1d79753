// The threads that share a row, and how they combine their results. rows.cuh builds on it.
//
// A team is ROW_THREADS threads (a power of two) in each of the ROW_BLOCKS blocks of a cluster, and a block holds
// BLOCK_ROWS teams. So a team may be a few lanes, a warp, a block or, from compute capability 9.0 on, several blocks.
#pragma once

#include "barrier.cuh"
#include "warp.cuh"

constexpr int BLOCK_THREADS = ROW_THREADS * BLOCK_ROWS;

class Team {
   public:
    static constexpr int SIZE = ROW_THREADS * ROW_BLOCKS;

    // A kernel makes one Team, and all of its threads do so.
    __device__ Team() {
#if ROW_BLOCKS > 1
        if (threadIdx.x == 0) {
            inbox(0).landed.init_unpublished(1);
            inbox(1).landed.init_unpublished(1);
            Barrier::publish();
        }
        // The first `deliver` waits for this barrier, by when the row's loads are in flight.
        arrive_at_cluster();
#endif
    }

    // This thread's place in its team, and the team's in its block.
    __device__ static int member() { return blockIdx.x % ROW_BLOCKS * ROW_THREADS + threadIdx.x % ROW_THREADS; }
    __device__ static int in_block() { return BLOCK_ROWS == 1 ? 0 : threadIdx.x / ROW_THREADS; }

    // Combines the members' values, each a float or a struct of up to three, and gives all of them the result. Every
    // thread of the block, and of the cluster, must make the call.
    template <class Value, class Combine>
    __device__ __forceinline__ Value reduce(Value value, Combine combine) {
        value = across_lanes<ROW_THREADS>(value, combine);
        if constexpr (WARPS > 1) {
            const Words* of_warp = deliver(bit_cast<Words>(value), sizeof(Value) / sizeof(float));
            const int lane = threadIdx.x % WARP_SIZE;
            value = bit_cast<Value>(of_warp[lane % WARPS]);
#pragma unroll
            for (int first = WARP_SIZE; first < WARPS; first += WARP_SIZE) {
                value = combine(value, bit_cast<Value>(of_warp[first + lane]));
            }
            value = across_lanes<WARPS>(value, combine);
        }
        return value;
    }

   private:
    static constexpr int WARPS = (SIZE + WARP_SIZE - 1) / WARP_SIZE;
    static_assert(ROW_BLOCKS == 1 || ROW_THREADS >= WARP_SIZE, "a team that spans blocks consists of whole warps");

    struct Words {
        float at[3];
    };

    // Reductions use two inboxes in turn. A warp can be one reduction ahead of another but never two, so it cannot
    // overwrite what is still being read, and one barrier for each reduction is enough.
    struct Inbox {
        Words of_warp[BLOCK_ROWS][WARPS];
        Barrier landed;  // In a cluster, it counts the bytes which have come.
    };
    int reductions = 0;

    __device__ static Inbox& inbox(int turn) {
        __shared__ Inbox inboxes[2];
        return inboxes[turn];
    }

    template <class To, class From>
    __device__ __forceinline__ static To bit_cast(const From& from) {
        static_assert(sizeof(From) <= sizeof(Words) && sizeof(From) % sizeof(float) == 0, "one to three floats");
        To to{};
        memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
        return to;
    }

    // As warp_reduce, within each group of LANES neighbours.
    template <int LANES, class Value, class Combine>
    __device__ __forceinline__ static Value across_lanes(Value value, Combine combine) {
#pragma unroll
        for (int distance = (LANES < WARP_SIZE ? LANES : WARP_SIZE) / 2; distance > 0; distance /= 2) {
            Words other = bit_cast<Words>(value);
#pragma unroll
            for (int i = 0; i < sizeof(Value) / sizeof(float); i++) {
                other.at[i] = __shfl_xor_sync(ALL_LANES, other.at[i], distance);
            }
            value = combine(value, bit_cast<Value>(other));
        }
        return value;
    }

    // Hands this warp's result to the whole team, and returns those of all its warps.
    __device__ __forceinline__ const Words* deliver(Words result, int words) {
        Inbox& box = inbox(reductions % 2);
        Words& slot = box.of_warp[in_block()][member() / WARP_SIZE];
        const int lane = threadIdx.x % WARP_SIZE;
#if ROW_BLOCKS == 1
        for (int i = 0; i < words; i++) {
            if (lane == 0) slot.at[i] = result.at[i];
        }
        __syncthreads();  // Every warp has written its result.
#else
        // Every block of the cluster has started, and has made its mbarriers.
        if (reductions == 0) wait_for_cluster();
        if (threadIdx.x == 0) box.landed.arrive_and_expect(BLOCK_ROWS * WARPS * words * sizeof(float));
        // Lane b writes into the shared memory of block b. Unlike a barrier for the cluster, this needs no fence.
        for (int i = 0; i < words; i++) {
            if (lane >= ROW_BLOCKS) break;
            box.landed.send_to_block(lane, &slot.at[i], result.at[i]);
        }
        // Every warp's result has landed here. So no block can end while another has yet to write to it.
        box.landed.wait(reductions / 2 % 2);
#endif
        reductions++;
        return box.of_warp[in_block()];
    }
};
