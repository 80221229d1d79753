// clang-format off
// Planted bugs, each marked on its lines, and correct kernels that look suspicious.
#define KERNEL extern "C" __global__ void k(const unsigned* in, unsigned* out)
#define ALL 0xffffffffu
#define TID threadIdx.x

//# read_one_past_the_end fault=out_of_bounds
KERNEL {
    out[TID] = in[16384 - 127 + TID]; // fault
}

//# shared_write_past_the_end fault=out_of_bounds
KERNEL {
    __shared__ unsigned s[128];
    s[TID + 1] = in[TID]; // fault
    __syncthreads();
    out[TID] = s[TID / 2 + 1];
}

//# unaligned_vector_load fault=misaligned
KERNEL {
    uint4 v = *(const uint4*)(in + 4 * TID + 1); // fault
    out[TID] = v.x + v.y + v.z + v.w;
}

//# missing_barrier_after_the_load fault=race
KERNEL {
    __shared__ unsigned s[128];
    s[TID] = in[TID]; // fault
    out[TID] = s[127 - TID]; // fault
}

//# missing_barrier_before_the_next_tile fault=race
KERNEL {
    __shared__ unsigned s[128];
    unsigned sum = 0;
    for (int tile = 0; tile < 4; ++tile) {
        s[TID] = in[tile * 128 + TID]; // fault
        __syncthreads();
        sum += s[127 - TID]; // fault
    }
    out[TID] = sum;
}

//# sum_without_atomics grid=[4,1,1] fault=race
KERNEL {
    if (TID == 0) out[0] += in[blockIdx.x]; // fault
}

//# shared_never_written fault=uninitialized
KERNEL {
    __shared__ unsigned s[128];
    if (TID < 100) s[TID] = in[TID];
    __syncthreads();
    out[TID] = s[127 - TID]; // fault
}

//# barrier_that_half_a_warp_skips block=[32,1,1] fault=deadlock
KERNEL {
    if (TID < 16) __syncthreads(); // fault
    out[TID] = __shfl_xor_sync(ALL, in[TID], 16); // fault
}

//# async_copy_read_before_the_wait fault=race
KERNEL {
    __shared__ uint4 s[128];
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((unsigned)__cvta_generic_to_shared(s + TID)), "l"(in + 4 * TID) : "memory"); // fault
    asm volatile("cp.async.commit_group;" ::: "memory");
    __syncthreads();
    out[TID] = s[TID].x; // fault
}

//# correct_syncwarp_exchange
KERNEL {
    __shared__ unsigned s[128];
    s[TID] = in[TID];
    __syncwarp();
    out[TID] = s[TID ^ 1];
}

//# correct_same_flag_from_many_threads grid=[4,1,1]
KERNEL { if (in[blockIdx.x * 128 + TID] & 1) out[0] = 1; }

//# correct_last_block_sums_the_partials grid=[8,1,1] block=[32,1,1]
KERNEL {
    if (TID) return;
    out[8 + blockIdx.x] = in[blockIdx.x];
    __threadfence();
    if (atomicAdd(out, 1) != 7) return;
    __threadfence();
    for (int i = 0; i < 8; ++i) out[1] += out[8 + i];
}

//# write_before_the_start fault=out_of_bounds
KERNEL {
    out[(int)TID - 1] = 1; // fault
}

//# stray_into_the_next_shared_array fault=out_of_bounds
KERNEL {
    __shared__ unsigned a[64], b[128];
    b[TID] = 0;
    a[TID] = in[TID]; // fault
    __syncthreads();
    out[TID] = a[TID / 2] + b[TID ^ 1];
}

//# too_little_dynamic_shared_memory shared=128 fault=out_of_bounds
KERNEL {
    extern __shared__ unsigned s[];
    s[TID] = in[TID]; // fault
}

//# local_array_overrun fault=out_of_bounds
KERNEL {
    unsigned a[8];
    for (int i = 0; i < 8; ++i) a[i] = in[i];
    out[TID] = a[in[TID] % 9]; // fault
}

//# constant_array_overrun fault=out_of_bounds
__constant__ unsigned table[100];
KERNEL {
    out[TID] = table[TID]; // fault
}

//# only_the_last_block_overruns grid=[33,1,1] fault=out_of_bounds
KERNEL {
    out[blockIdx.x * 128 + TID] = 1; // fault
}

//# null_pointer fault=out_of_bounds
KERNEL {
    out[TID] = **(unsigned**)(out + 200); // fault
}

//# read_after_free block=[1,1,1] fault=use_after_free
KERNEL {
    volatile unsigned* p = (unsigned*)malloc(4);
    *p = 1;
    free((void*)p);
    *out = *p; // fault
}

//# unaligned_shared_vector fault=misaligned
KERNEL {
    __shared__ __align__(16) unsigned s[1024];
    *(uint2*)(s + 3 * TID) = make_uint2(TID, in[TID]); // fault
    __syncthreads();
    out[TID] = s[3 * (TID ^ 1)];
}

//# lockstep_reduction block=[32,1,1] fault=race
KERNEL {
    __shared__ unsigned s[32];
    s[TID] = in[TID];
    __syncwarp();
    for (unsigned step = in[0] % 1 + 16; step; step /= 2) if (TID < step) s[TID] += s[TID + step]; // fault
    out[TID] = s[TID];
}

//# syncwarp_where_the_block_must_meet fault=race
KERNEL {
    __shared__ unsigned s[128];
    s[TID] = in[TID]; // fault
    __syncwarp();
    out[TID] = s[TID ^ 32]; // fault
}

//# syncwarp_of_the_wrong_half block=[32,1,1] fault=race
KERNEL {
    __shared__ unsigned s[32];
    s[TID] = in[TID]; // fault
    __syncwarp(TID < 16 ? 0xffff : 0xffff0000);
    out[TID] = s[TID ^ 16]; // fault
}

//# histogram_without_atomics fault=race
KERNEL {
    out[in[TID] % 16]++; // fault
}

//# bins_cleared_without_a_barrier fault=race
KERNEL {
    __shared__ unsigned bins[128];
    bins[TID] = 0; // fault
    atomicAdd(bins + in[TID] % 128, 1); // fault
    __syncthreads();
    out[TID] = bins[TID];
}

//# total_read_without_a_barrier fault=race
KERNEL {
    atomicAdd(out, in[TID]); // fault
    if (TID == 127) out[1] = out[0]; // fault
}

//# blocks_write_different_values grid=[8,1,1] fault=race
KERNEL {
    out[TID] = blockIdx.x; // fault
}

//# stencil_in_place grid=[8,1,1] fault=race
KERNEL {
    unsigned i = blockIdx.x * 128 + TID;
    unsigned v = out[i + 1] + in[i]; // fault
    __syncthreads();
    out[i] = v; // fault
}

//# flag_without_a_fence grid=[2,1,1] block=[1,1,1] fault=race
KERNEL {
    if (blockIdx.x) {
        out[1] = in[0]; // fault
        atomicExch(out, 1);
    } else {
        while (!*(volatile unsigned*)out) {}
        __threadfence();
        out[2] = out[1]; // fault
    }
}

//# flag_that_does_not_wait_for_the_other_lanes grid=[2,1,1] block=[32,1,1] fault=race
KERNEL {
    if (blockIdx.x) {
        out[1 + TID] = in[TID]; // fault
        __threadfence();
        if (TID == 0) atomicExch(out, 1);
    } else {
        while (!*(volatile unsigned*)out) {}
        __threadfence();
        out[64 + TID] = out[1 + TID]; // fault
    }
}

//# correct_flag_after_all_lanes_have_fenced grid=[2,1,1] block=[32,1,1]
KERNEL {
    if (blockIdx.x) {
        out[1 + TID] = in[TID];
        __threadfence();
        __syncwarp();
        if (TID == 0) atomicExch(out, 1);
    } else {
        while (!*(volatile unsigned*)out) {}
        __threadfence();
        out[64 + TID] = out[1 + TID];
    }
}

//# block_fence_between_blocks grid=[2,1,1] block=[1,1,1] fault=race
KERNEL {
    if (blockIdx.x) {
        out[1] = in[0]; // fault
        __threadfence_block();
        atomicExch(out, 1);
    } else {
        while (!*(volatile unsigned*)out) {}
        __threadfence();
        out[2] = out[1]; // fault
    }
}

//# block_atomics_between_blocks grid=[2,1,1] fault=race
KERNEL {
    atomicAdd_block(out, 1); // fault
}

//# counter_read_before_it_is_raised fault=race
KERNEL {
    out[1 + TID] = out[0]; // fault
    atomicAdd(out, 1); // fault
}

//# found_flag_read_without_a_barrier fault=race
KERNEL {
    __shared__ unsigned found;
    if (TID == 0) found = 0;
    __syncthreads();
    if (TID % 4 == 3) found = 1; // fault
    __syncwarp(1 << TID % 32);
    if (TID == 0) *out = found; // fault
}

//# async_copy_waited_for_without_a_barrier fault=race
KERNEL {
    __shared__ uint4 s[128];
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((unsigned)__cvta_generic_to_shared(s + TID)), "l"(in + 4 * TID) : "memory"); // fault
    asm volatile("cp.async.wait_all;" ::: "memory");
    out[TID] = s[TID ^ 64].x; // fault
}

//# async_copy_one_group_behind fault=race
KERNEL {
    __shared__ uint4 s[2][128];
    for (int stage = 0; stage < 2; ++stage) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((unsigned)__cvta_generic_to_shared(s[stage] + TID)), "l"(in + 4 * TID) : "memory"); // fault
        asm volatile("cp.async.commit_group;" ::: "memory");
    }
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    __syncthreads();
    out[TID] = s[0][TID].x;
    out[TID + 128] = s[1][TID].x; // fault
}

//# sum_never_cleared fault=uninitialized
KERNEL {
    __shared__ unsigned s[128];
    s[TID] += in[TID]; // fault
    __syncthreads();
    out[TID] = __shfl_xor_sync(ALL, s[TID ^ 1], 2);
}

//# bins_never_cleared fault=uninitialized
KERNEL {
    __shared__ unsigned bins[16];
    atomicAdd(bins + in[TID] % 16, 1); // fault
    __syncthreads();
    out[TID] = bins[TID % 16];
}

//# local_never_written fault=uninitialized
KERNEL {
    unsigned a[8];
    a[in[TID] % 8] = 1;
    if (a[in[TID + 1] % 8]) out[TID] = 1; // fault
}

//# heap_never_written block=[1,1,1] fault=uninitialized
KERNEL {
    unsigned* p = (unsigned*)malloc(64);
    p[in[0] % 8] = 1;
    *out = p[8 + in[1] % 8]; // fault
}

//# warps_at_different_barriers fault=deadlock
KERNEL {
    if (TID < 64) asm volatile("bar.sync 1;"); // fault
    else asm volatile("bar.sync 2;"); // fault
}

//# shuffle_that_some_lanes_skip fault=deadlock
KERNEL {
    unsigned v = in[TID];
    if (TID % 32 < 20) v = __shfl_down_sync(ALL, v, 1); // fault
    __syncthreads(); // fault
    out[TID] = v;
}

//# lane_outside_its_own_mask fault=illegal_instruction
KERNEL {
    out[TID] = __shfl_sync(0xffff, in[TID], 0); // fault
}

//# outer_loop_never_ends fault=endless_loop
KERNEL {
    for (unsigned i = in[0] | 1; i; i += 2) // fault
        for (unsigned j = 0; j < in[1] % 64 + 50; ++j) atomicAdd(out, j);
}

//# flag_that_nobody_sets grid=[50,1,1] fault=endless_loop
KERNEL {
    while (!*(volatile unsigned*)out) {} // fault
}

//# failed_assertion fault=assertion
KERNEL {
    assert(TID < 100); // fault
}

//# endless_recursion block=[1,1,1] fault=stack_overflow
__device__ __noinline__ unsigned deeper(unsigned* p, unsigned n) { return n == ~0u ? 0 : deeper(p, n + 1) * atomicAdd(p, 1); } // fault
KERNEL { out[1] = deeper(out, 0); }

//# correct_neighbouring_bytes grid=[4,1,1] block=[127,1,1]
KERNEL { ((unsigned char*)out)[blockIdx.x * 127 + TID] = in[TID]; }

//# correct_compare_and_swap_loop grid=[4,1,1]
KERNEL {
    unsigned* place = out + TID % 3;
    unsigned old = *place, assumed;
    do old = atomicCAS(place, assumed = old, max(old, in[blockIdx.x * 128 + TID]));
    while (old != assumed);
}

//# correct_lock_around_plain_accesses grid=[6,1,1] block=[40,1,1]
KERNEL {
    while (atomicCAS(out, 0, 1)) {}
    __threadfence();
    out[1] += in[TID];
    __threadfence();
    atomicExch(out, 0);
}

//# correct_last_block_after_a_barrier grid=[9,1,1] warning=missing_fence
KERNEL {
    __shared__ bool is_last;
    out[128 + blockIdx.x * 128 + TID] = in[TID]; // fault
    __threadfence();
    __syncthreads();
    if (TID == 0) is_last = atomicInc(out, 100) == 8;
    __syncthreads();
    if (!is_last) return;
    unsigned sum = 0;
    for (int i = 0; i < 9; ++i) sum += out[128 + i * 128 + (TID ^ 37)]; // fault
    out[2048 + TID] = sum;
    if (TID == 0) out[0] = 0;
}

//# correct_flag_in_shared_memory block=[64,1,1]
KERNEL {
    __shared__ unsigned value;
    __shared__ volatile unsigned ready;
    if (TID == 0) ready = 0;
    __syncthreads();
    if (TID == 63) {
        value = in[0];
        __threadfence_block();
        ready = 1;
    } else {
        while (!ready) {}
        __threadfence_block();
        out[TID] = value;
    }
}

//# correct_grid_sync grid=[40,1,1] block=[64,1,1]
#include <cooperative_groups.h>
KERNEL {
    auto grid = cooperative_groups::this_grid();
    unsigned i = grid.thread_rank(), v = in[i];
    for (int round = 0; round < 3; ++round) {
        out[i] = v;
        grid.sync();
        v += out[2559 - i];
        grid.sync();
    }
}

//# correct_everyone_writes_one_value_and_reads_it
KERNEL {
    __shared__ unsigned s[2];
    s[in[0] & 1] = in[1];
    out[TID] = s[in[0] % 4 & in[2] & 0 | in[0] & 1];
}

//# correct_unwritten_values_that_are_thrown_away
KERNEL {
    __shared__ float s[128];
    if (TID < 100) s[TID] = in[TID];
    __syncthreads();
    float v = *(volatile float*)(s + TID) * 2;
    out[TID] = TID < 100 ? v : 0;
}

//# correct_struct_with_padding
struct __align__(16) Item { unsigned key; double value; };
KERNEL {
    __shared__ Item s[128];
    s[TID].key = TID;
    s[TID].value = in[TID];
    __syncthreads();
    ((uint4*)out)[TID] = ((uint4*)s)[TID ^ 1];
}

//# correct_read_then_shuffle_then_overwrite block=[32,1,1]
KERNEL {
    __shared__ unsigned s[32];
    s[TID] = in[TID];
    __syncwarp();
    unsigned sum = __reduce_add_sync(ALL, s[31 - TID]);
    if (TID == 0) s[0] = sum;
    __syncwarp();
    out[TID] = s[0];
}

//# correct_short_async_copy_at_the_end block=[1,1,1]
KERNEL {
    __shared__ uint4 s;
    unsigned* p = (unsigned*)malloc(4);
    *p = 5;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, 4; cp.async.wait_all;" ::"r"((unsigned)__cvta_generic_to_shared(&s)), "l"(p) : "memory");
    assert(s.x == 5 && s.w == 0);
}

//# sum_never_set_to_zero fault=uninitialized
KERNEL {
    float sum; // fault
    for (int i = 0; i < 5 + (in[0] & 31); ++i) sum += in[i * 128 + TID]; // fault
    out[TID] = __float_as_uint(sum); // fault
}

//# shuffle_from_a_lane_that_is_not_there block=[48,1,1] fault=uninitialized
KERNEL {
    unsigned v = in[TID];
    for (int gap = 16; gap; gap /= 2) v += __shfl_down_sync(ALL, v, gap); // fault
    if (TID % 32 == 0) out[TID / 32] = v;
}

//# shuffle_from_outside_the_mask block=[32,1,1] fault=uninitialized
KERNEL {
    if (TID >= 5) return;
    unsigned v = in[TID];
    for (int gap = 16; gap; gap /= 2) v += __shfl_down_sync(0x1f, v, gap); // fault
    if (TID == 0) out[0] = v;
}

//# volatile_in_place_of_syncwarp block=[64,1,1] fault=race
KERNEL {
    __shared__ volatile unsigned best[64];
    best[TID] = in[TID];
    __syncthreads();
    if (TID < 32) for (int gap = 32; gap; gap /= 2) best[TID] = max(best[TID], best[TID + gap]); // fault
    if (TID == 0) out[0] = best[0];
}

//# volatile_in_place_of_an_atomic grid=[4,1,1] fault=race hint=atomicAdd
KERNEL {
    *(volatile unsigned*)out = *(volatile unsigned*)out + 1; // fault
}

//# a_barrier_in_each_arm block=[64,1,1] fault=divergent_barrier
KERNEL {
    __shared__ unsigned s[64];
    if (TID & 1) {
        s[TID] = 3 * TID;
        __syncthreads(); // fault
        out[TID] = s[TID - 1];
    } else {
        s[TID] = in[TID];
        __syncthreads(); // fault
        atomicAdd(out + TID, s[TID + 1]);
    }
}

//# lock_taken_without_a_fence grid=[2,1,1] block=[1,1,1] fault=race hint=taking_side
KERNEL {
    while (atomicCAS(out, 0, 1)) {}
    out[1] += in[blockIdx.x]; // fault
    __threadfence();
    atomicExch(out, 0);
}

//# correct_shuffle_past_the_end_whose_value_is_dropped block=[48,1,1]
KERNEL {
    const unsigned lanes = TID < 32 ? 32 : 16, mask = TID < 32 ? ALL : 0xffff;
    unsigned v = in[TID];
    for (int gap = 16; gap; gap /= 2) {
        const unsigned other = __shfl_down_sync(mask, v, gap);
        if (TID % 32 + gap < lanes) v += other;
    }
    if (TID % 32 == 0) out[TID / 32] = v;
}

//# correct_return_before_the_barrier warning=skipped_barrier
KERNEL {
    __shared__ unsigned s[100];
    if (TID >= 100) return;
    s[TID] = in[TID];
    __syncthreads(); // fault
    out[TID] = s[99 - TID];
}

//# correct_clamped_load_whose_value_is_dropped block=[32,1,1]
KERNEL {
    unsigned held[2];
    for (int j = 0; j < 2; j++) held[j] = __ldcg(out + min(39u, TID + 32 * j));
    for (int j = 0; j < 2; j++) if (TID + 32 * j < 40) out[TID + 32 * j] = held[j] + 1;
}

//# variable_set_in_one_arm fault=uninitialized hint=declared
KERNEL {
    unsigned v;
    if (TID < 100) v = in[TID];
    out[TID] = v; // fault
}

//# correct_variable_set_and_used_under_one_condition
KERNEL {
    unsigned v;
    if (TID < 100) v = in[TID];
    __syncthreads();
    v = v * 3 + __shfl_xor_sync(ALL, v, 1);
    if (TID < 100) out[TID] = v;
}

//# accumulator_never_filled block=[32,1,1] fault=uninitialized
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    load_matrix_sync(a, (const half*)in, 16);
    load_matrix_sync(b, (const half*)in, 16);
    mma_sync(c, a, b, c); // fault
    store_matrix_sync((float*)out, c, 16, mem_row_major);
}

//# fragment_read_without_syncwarp block=[32,1,1] fault=race
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) float s[256];
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, in[0]);
    store_matrix_sync(s, c, 16, mem_row_major); // fault
    out[TID] = s[255 - TID]; // fault
}

//# shuffle_from_a_lane_that_has_exited block=[32,1,1] fault=uninitialized hint=exited
KERNEL {
    if (TID >= 20) return;
    out[TID] = __shfl_xor_sync(ALL, in[TID], 16); // fault
}

//# word_with_a_byte_missing fault=uninitialized
KERNEL {
    __shared__ unsigned s[128];
    for (int i = 0; i < 3; ++i) ((unsigned char*)(s + TID))[i] = in[i];
    __syncthreads();
    out[TID] = s[TID ^ 1]; // fault
}

//# long_word_with_a_half_missing fault=uninitialized
KERNEL {
    __shared__ unsigned long long s[128];
    *(unsigned*)(s + TID) = in[TID];
    __syncthreads();
    ((unsigned long long*)out)[TID] = s[TID ^ 1]; // fault
}

//# correct_missing_bytes_masked_or_shifted_off
KERNEL {
    __shared__ unsigned s[128];
    for (int i = 0; i < 3; ++i) ((unsigned char*)(s + TID))[i] = in[i];
    __syncthreads();
    const unsigned word = *(volatile unsigned*)(s + (TID ^ 1));
    out[TID] = (word & 0xffffff) * 3 + (word << 8) + (unsigned short)(word + 5) + (word >> 8 & 255);
}

//# correct_padding_within_a_word
struct Item { unsigned key; unsigned char tag; };
KERNEL {
    __shared__ Item s[128];
    s[TID].key = TID;
    s[TID].tag = in[TID];
    __syncthreads();
    for (int i = 0; i < 2; ++i) out[2 * TID + i] = ((unsigned*)(s + (TID ^ 1)))[i];
}

//# correct_bit_fields_set_one_by_one
struct Bits { unsigned low : 3, high : 7; };
KERNEL {
    __shared__ Bits s[128];
    s[TID].low = in[TID];
    __syncthreads();
    out[TID] = s[TID ^ 1].low;
}

//# volatile_in_place_of_a_barrier fault=race hint=volatile
KERNEL {
    __shared__ volatile unsigned s[128];
    s[TID] = in[TID]; // fault
    out[TID] = s[TID % 32]; // fault
}

//# volatile_tail_with_a_comparison block=[32,1,1] fault=race
KERNEL {
    __shared__ volatile unsigned s[64];
    s[TID] = s[TID + 32] = in[TID];
    __syncwarp();
    for (int gap = 16; gap; gap /= 2) if (s[TID + gap] > s[TID]) s[TID] = s[TID + gap]; // fault
    out[TID] = s[TID];
}

//# volatile_in_place_of_an_atomic_max grid=[4,1,1] block=[1,1,1] fault=race
KERNEL {
    if (blockIdx.x + 1 > *(volatile unsigned*)out) *(volatile unsigned*)out = blockIdx.x + 1; // fault
}

//# flag_seen_without_a_fence grid=[2,1,1] block=[1,1,1] fault=race hint=taking_side
KERNEL {
    if (blockIdx.x == 0) {
        out[1] = in[0]; // fault
        __threadfence();
        *(volatile unsigned*)out = 1;
    } else {
        while (!*(volatile unsigned*)out) {}
        out[2] = out[1]; // fault
    }
}

//# correct_flag_taken_by_an_acquiring_load grid=[2,1,1] block=[1,1,1]
KERNEL {
    if (blockIdx.x) {
        out[1] = in[0];
        asm volatile("st.release.gpu.u32 [%0], 1;" ::"l"(out) : "memory");
    } else {
        for (unsigned seen = 0; !seen;) asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(out) : "memory");
        out[2] = out[1];
    }
}

//# correct_volatile_data_passed_to_and_fro grid=[2,1,1] block=[1,1,1]
KERNEL {
    volatile unsigned *turn = out, *data = out + 1;
    for (int round = 0; round < 3; ++round) {
        while (*turn != blockIdx.x) {}
        __threadfence();
        *data = *data + in[round];
        __threadfence();
        *turn = 1 - blockIdx.x;
    }
}

//# correct_volatile_marks_of_one_value grid=[4,1,1]
KERNEL {
    volatile unsigned* seen = out + in[blockIdx.x * 128 + TID] % 16;
    if (!*seen) *seen = 1;
}

//# correct_racing_load_after_the_write_is_dropped
KERNEL {
    __shared__ unsigned s[128];
    s[TID] = in[TID];
    const unsigned v = *(volatile unsigned*)(s + min(TID, 99u));
    if (TID < 100) out[TID] = v;
}

//# clamped_load_whose_value_is_used block=[64,1,1] fault=race
KERNEL {
    const unsigned held = __ldcg(out + min(39u, TID)); // fault
    if (TID < 40) out[TID] = held + 1; // fault
    else out[TID + 100] = held; // fault
}

//# correct_barrier_that_allows_divergence block=[64,1,1]
KERNEL {
    __shared__ unsigned s[64];
    if (TID & 1) {
        s[TID] = 3 * TID;
        asm volatile("barrier.sync 0; // odd" ::: "memory");
        out[TID] = s[TID - 1];
    } else {
        s[TID] = in[TID];
        asm volatile("barrier.sync 0; // even" ::: "memory");
        atomicAdd(out + TID, s[TID + 1]);
    }
}

//# correct_barrier_inside_the_reductions_branch warning=skipped_barrier
KERNEL {
    __shared__ unsigned s[128];
    s[TID] = in[TID];
    __syncthreads();
    for (unsigned gap = blockDim.x / 2; gap; gap /= 2) if (TID < gap) { s[TID] += s[TID + gap]; __syncthreads(); } // fault
    if (TID == 0) *out = s[0];
}

//# lost_update_between_barriers fault=race hint=update_is_lost
KERNEL {
    __shared__ unsigned total;
    if (TID == 0) total = 0;
    __syncthreads();
    total += in[TID]; // fault
    __syncthreads();
    *out = total;
}

//# row_without_its_guard grid=[2,1,1] fault=race hint=bounds_guard
KERNEL {
    out[blockIdx.x * 100 + TID] = in[TID]; // fault
}

//# index_that_overflows grid=[2,1,1] block=[1,1,1] fault=out_of_bounds hint=overflow
KERNEL {
    const int pitch = (1 << 30) + out[1];
    out[(int)(2 * blockIdx.x * pitch)] = 1; // fault
}

//# unsigned_index_below_zero fault=out_of_bounds hint=below_zero
KERNEL {
    out[TID] = in[TID - 1]; // fault
}

//# correct_last_block_that_fences_after_the_barrier grid=[9,1,1]
KERNEL {
    __shared__ bool is_last;
    if (TID == 0) {
        out[1 + blockIdx.x] = in[blockIdx.x];
        __threadfence();
        is_last = atomicInc(out, 100) == 8;
    }
    __syncthreads();
    if (!is_last) return;
    __threadfence();
    out[128 + TID] = out[1 + TID % 9];
}

//# total_counted_without_a_fence grid=[9,1,1] block=[1,1,1] fault=race hint=pass_each_other
KERNEL {
    atomicAdd(out + 64, in[blockIdx.x]); // fault
    if (atomicInc(out, 100) == 8) out[1] = *(volatile unsigned*)(out + 64); // fault
}

//# correct_total_read_with_only_the_giving_fence grid=[9,1,1] block=[1,1,1] warning=missing_fence
KERNEL {
    atomicMax(out + 64, in[blockIdx.x]); // fault
    __threadfence();
    if (atomicInc(out, 100) == 8) out[1] = atomicExch(out + 64, 0); // fault
}

//# correct_total_read_between_fences grid=[9,1,1]
KERNEL {
    atomicAdd(out + 64, in[blockIdx.x * 128 + TID]);
    __syncthreads();
    if (TID) return;
    __threadfence();
    if (atomicInc(out, 100) != 8) return;
    __threadfence();
    out[1] = atomicExch(out + 64, 0);
}

//# correct_bound_that_every_block_reads_and_raises grid=[9,1,1] block=[1,1,1]
KERNEL {
    const unsigned task = atomicAdd(out, 1);
    if (in[task] > atomicOr(out + 64, 0)) atomicMax(out + 64, in[task]);
}

//# correct_copy_in_flight_at_the_exit warning=unfinished_copy
KERNEL {
    __shared__ uint4 s[128];
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((unsigned)__cvta_generic_to_shared(s + TID)), "l"(in + 4 * TID) : "memory"); // fault
    asm volatile("cp.async.commit_group;" ::: "memory");
}

//# look_back_that_does_not_wait grid=[8,1,1] block=[1,1,1] fault=assertion
KERNEL {
    volatile unsigned* sums = out;
    const unsigned before = blockIdx.x ? sums[blockIdx.x - 1] : 0;
    sums[blockIdx.x] = before + 1;
    assert(before == blockIdx.x); // fault
}

//# look_back_that_takes_a_tile_for_a_prefix grid=[8,1,1] block=[1,1,1] fault=assertion
KERNEL {
    volatile unsigned* status = out;
    unsigned before = 0;
    status[blockIdx.x] = 1 << 30 | 1;
    if (blockIdx.x) while (!(before = status[blockIdx.x - 1])) {}
    status[blockIdx.x] = 2 << 30 | (before & 0xffff) + 1;
    assert((before & 0xffff) == blockIdx.x); // fault
}

//# correct_look_back grid=[40,1,1] block=[1,1,1]
KERNEL {
    volatile unsigned* status = out;
    unsigned before = 0, word = 0;
    if (blockIdx.x) status[blockIdx.x] = 1 << 30 | 1;
    for (int tile = blockIdx.x - 1; tile >= 0 && word >> 31 == 0; --tile) {
        while (!(word = status[tile])) {}
        before += word & 0xffff;
    }
    status[blockIdx.x] = 2 << 30 | before + 1;
    assert(before == blockIdx.x);
}

//# correct_padded_struct_stored_as_one_word
struct __align__(4) Item { short key; char tag; };
KERNEL {
    __shared__ Item s[128];
    s[TID].key = in[TID];
    s[TID].tag = TID;
    __syncthreads();
    ((Item*)out)[TID] = s[TID ^ 1];
}

//# padded_struct_with_a_member_missing fault=uninitialized
struct __align__(4) Item { short key; char tag; };
KERNEL {
    __shared__ Item s[128];
    s[TID].key = in[TID];
    if (TID < 100) s[TID].tag = TID;
    __syncthreads();
    ((Item*)out)[TID] = s[TID ^ 1]; // fault
}
