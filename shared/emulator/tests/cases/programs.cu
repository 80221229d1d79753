// clang-format off
// Whole kernels whose output is the same under any legal schedule. `in` holds 16384 words of noise, `out` 4096 zeros.
#define KERNEL extern "C" __global__ void k(const unsigned* in, unsigned* out)
#define ALL 0xffffffffu
#define TID threadIdx.x

//# thread_ids grid=[2,3,2] block=[5,3,4]
KERNEL {
    unsigned b = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    unsigned t = TID + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z), lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    out[b * 60 + t] = lane << 24 | blockIdx.z << 20 | blockIdx.y << 16 | threadIdx.z << 8 | threadIdx.y << 4 | TID;
}

//# divergent_loops
KERNEL {
    unsigned long long n = in[TID] % 5000 + 1;
    unsigned steps = 0;
    for (; n != 1; ++steps) n = n & 1 ? 3 * n + 1 : n / 2;
    out[TID] = steps + __shfl_xor_sync(ALL, steps, 1);
}

//# local_array
KERNEL {
    unsigned short a[37];
    for (int i = 0; i < 37; ++i) {
        int j = i;
        for (unsigned short v = in[TID * 37 + i]; a[j] = v, j && a[j - 1] > v; --j) a[j] = a[j - 1];
    }
    out[TID] = a[in[TID] % 37];
}

//# calls_and_recursion
struct Pair { unsigned a; float b; };
__device__ __noinline__ unsigned fib(unsigned n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
__device__ __noinline__ Pair swap(Pair p) { return {(unsigned)p.b, (float)p.a}; }
KERNEL { Pair p = swap({fib(in[TID] % 9), (float)TID}); out[TID] = p.a * 1000 + (unsigned)p.b; }

//# generic_pointers
__constant__ unsigned table[4] = {11, 22, 33, 44};
__device__ unsigned variable[2] = {5, 6};
__device__ __noinline__ unsigned read(const unsigned* p) { return *p; }
KERNEL {
    __shared__ unsigned s[128];
    unsigned mine[2] = {TID, TID * 3};
    s[TID] = in[TID];
    __syncthreads();
    out[TID] = read(s + 127 - TID) ^ read(mine + TID % 2) ^ read(in + 500 + TID) ^ read(variable + TID % 2) ^ table[TID % 4];
}

//# narrow_and_wide_accesses
KERNEL {
    uint4 v = __ldg((const uint4*)in + TID);
    ((uint4*)out)[TID] = make_uint4(v.w, ((const signed char*)in)[TID], ((const short*)in)[TID], v.x);
    ((unsigned char*)out)[4096 + TID] = v.y;
}

//# shuffles
KERNEL {
    unsigned v = in[TID], *o = out + TID * 8;
    o[0] = __shfl_sync(ALL, v, v % 40);
    o[1] = __shfl_up_sync(ALL, v, 3);
    o[2] = __shfl_down_sync(ALL, v, 5, 8);
    o[3] = __shfl_xor_sync(ALL, v, 6, 4);
    o[4] = __shfl_sync(ALL, v, 2, 16);
    if (TID % 32 < 16) o[5] = __shfl_xor_sync(0xffff, v, 8);
}

//# votes
KERNEL {
    unsigned v = in[TID], *o = out + TID * 8;
    o[0] = __ballot_sync(ALL, v & 1);
    o[1] = __any_sync(ALL, v % 29 == 0) + 2 * __all_sync(ALL, v % 29);
    o[2] = __match_any_sync(ALL, v % 5);
    o[3] = __reduce_add_sync(ALL, v);
    o[4] = __reduce_min_sync(ALL, (int)v);
    o[5] = __syncthreads_count(v & 2);
    o[6] = __syncthreads_or(v % 97 == 0);
}

//# atomics grid=[4,1,1]
KERNEL {
    __shared__ unsigned bins[128];
    unsigned v = in[blockIdx.x * 128 + TID];
    bins[TID] = 0;
    __syncthreads();
    atomicAdd(bins + v % 128, 1);
    __syncthreads();
    atomicAdd(out + TID, bins[TID]);
    atomicMin((int*)out + 128, v);
    atomicXor(out + 129, v);
    atomicInc(out + 130, 99);
    atomicAdd((float*)out + 131, v % 16);
    atomicAdd((unsigned long long*)out + 66, v);
    for (unsigned seen = 0, was; (was = atomicCAS(out + 134, seen, seen + v % 7)) != seen;) seen = was;
}

//# lock_inside_a_warp block=[64,1,1]
KERNEL {
    while (atomicCAS(out, 0, 1)) {}
    __threadfence();
    *(volatile unsigned*)(out + 1) += TID;
    __threadfence();
    atomicExch(out, 0);
}

//# chain_across_blocks grid=[12,1,1] block=[32,1,1]
KERNEL {
    if (TID) return;
    unsigned ticket = atomicAdd(out, 1), before = 1;
    if (ticket) while (!(before = *(volatile unsigned*)(out + ticket))) {}
    *(volatile unsigned*)(out + ticket + 1) = before + in[ticket] % 100;
}

//# dynamic_shared_and_early_exit block=[200,1,1] shared=600
KERNEL {
    extern __shared__ unsigned s[];
    if (TID >= 150) return;
    s[TID] = in[TID];
    __syncthreads();
    out[TID] = s[149 - TID];
}

//# float_math result=f32 tolerance=2e-6
KERNEL {
    float x = (int)in[TID] * 0x1p-28f, *o = (float*)out + TID * 10;
    o[0] = expf(x), o[1] = logf(x), o[2] = sinf(x * 1e5f), o[3] = tanhf(x), o[4] = erff(x);
    o[5] = powf(fabsf(x), 1.7f), o[6] = cospif(x), o[7] = rsqrtf(x), o[8] = __expf(x), o[9] = __sinf(x / 4);
}

//# async_copy
KERNEL {
    __shared__ uint4 s[128];
    unsigned to = __cvta_generic_to_shared(s + TID);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(in + 4 * TID), "r"(TID % 5 * 4));
    asm volatile("cp.async.commit_group; cp.async.wait_group 0;" ::: "memory");
    __syncthreads();
    ((uint4*)out)[TID] = s[TID ^ 33];
}

//# ldmatrix block=[32,1,1]
KERNEL {
    __shared__ uint4 s[32];
    s[TID] = ((const uint4*)in)[TID];
    __syncwarp();
    unsigned row = __cvta_generic_to_shared(s + (TID ^ 3)), *o = out + TID * 8;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];" : "=r"(o[0]), "=r"(o[1]), "=r"(o[2]), "=r"(o[3]) : "r"(row) : "memory");
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];" : "=r"(o[4]), "=r"(o[5]), "=r"(o[6]), "=r"(o[7]) : "r"(row) : "memory");
}

//# mma_f16 block=[32,1,1] result=f32
KERNEL {
    auto two = [&](int i) { return in[TID * 6 + i] & 0x83008300 | 0x3c003c00; };
    float* d = (float*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%10,%11};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(two(0)), "r"(two(1)), "r"(two(2)), "r"(two(3)), "r"(two(4)), "r"(two(5)), "f"((float)TID), "f"(0.5f));
}

//# mma_s8 block=[32,1,1]
KERNEL {
    const unsigned* a = in + TID * 6;
    unsigned* d = out + TID * 4;
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%10,%10,%10};"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(a[4]), "r"(a[5]), "r"(TID));
}

//# wmma block=[32,1,1] result=f32
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) half s[512];
    for (int i = TID; i < 512; i += 32) s[i] = (int)(in[i] % 9) - 4;
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 1.0f);
    load_matrix_sync(a, s, 16);
    load_matrix_sync(b, s + 256, 16);
    mma_sync(sum, a, b, sum);
    for (float& x : sum.x) x *= 0.5f;
    store_matrix_sync((float*)out, sum, 24, mem_row_major);
}

//# cub_block_reduce
#include <cub/block/block_reduce.cuh>
KERNEL {
    using Reduce = cub::BlockReduce<unsigned, 128>;
    __shared__ Reduce::TempStorage storage;
    unsigned sum = Reduce(storage).Sum(in[TID]);
    if (TID == 0) *out = sum;
}

//# mma_m16n8k8_row_col_f32_f16_f16_f32 block=[128,1,1] result=f32
KERNEL {
    float* d = (float*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%7,%8,%9,%10};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 1] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 2] & 0x9fff9fff | 0x20002000), "f"(__uint_as_float(in[TID * 32 + 3] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 4] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 5] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)));
}

//# mma_m16n8k8_row_col_f16_f16_f16_f16 block=[128,1,1] result=f16
KERNEL {
    unsigned* d = (unsigned*)out + TID * 2;
    asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3}, {%4}, {%5,%6};"
        : "=r"(d[0]), "=r"(d[1])
        : "r"(in[TID * 32 + 0] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 1] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 2] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 3] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 4] & 0x9fff9fff | 0x20002000));
}

//# mma_m16n8k8_row_col_f32_bf16_bf16_f32 block=[128,1,1] result=f32
KERNEL {
    float* d = (float*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%7,%8,%9,%10};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x83ff83ff | 0x3c003c00), "r"(in[TID * 32 + 1] & 0x83ff83ff | 0x3c003c00), "r"(in[TID * 32 + 2] & 0x83ff83ff | 0x3c003c00), "f"(__uint_as_float(in[TID * 32 + 3] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 4] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 5] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)));
}

//# mma_m16n8k4_row_col_f32_tf32_tf32_f32 block=[128,1,1] result=f32
KERNEL {
    float* d = (float*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%7,%8,%9,%10};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 1] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 2] & 0x83ffffff | 0x3c000000), "f"(__uint_as_float(in[TID * 32 + 3] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 4] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 5] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)));
}

//# mma_m16n8k16_row_col_f32_f16_f16_f32 block=[128,1,1] result=f32
KERNEL {
    float* d = (float*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 1] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 2] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 3] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 4] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 5] & 0x9fff9fff | 0x20002000), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 7] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 8] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 9] & 0x83ffffff | 0x38000000)));
}

//# mma_m16n8k16_row_col_f16_f16_f16_f16 block=[128,1,1] result=f16
KERNEL {
    unsigned* d = (unsigned*)out + TID * 2;
    asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%8,%9};"
        : "=r"(d[0]), "=r"(d[1])
        : "r"(in[TID * 32 + 0] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 1] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 2] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 3] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 4] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 5] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 6] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 7] & 0x9fff9fff | 0x20002000));
}

//# mma_m16n8k16_row_col_f32_bf16_bf16_f32 block=[128,1,1] result=f32
KERNEL {
    float* d = (float*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x83ff83ff | 0x3c003c00), "r"(in[TID * 32 + 1] & 0x83ff83ff | 0x3c003c00), "r"(in[TID * 32 + 2] & 0x83ff83ff | 0x3c003c00), "r"(in[TID * 32 + 3] & 0x83ff83ff | 0x3c003c00), "r"(in[TID * 32 + 4] & 0x83ff83ff | 0x3c003c00), "r"(in[TID * 32 + 5] & 0x83ff83ff | 0x3c003c00), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 7] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 8] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 9] & 0x83ffffff | 0x38000000)));
}

//# mma_m16n8k8_row_col_f32_tf32_tf32_f32 block=[128,1,1] result=f32
KERNEL {
    float* d = (float*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 1] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 2] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 3] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 4] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 5] & 0x83ffffff | 0x3c000000), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 7] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 8] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 9] & 0x83ffffff | 0x38000000)));
}

//# mma_m16n8k8_row_col_f32_f16_f16_f32_raw block=[128,1,1] result=f32
KERNEL {
    float* d = (float*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%7,%8,%9,%10};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "f"(__uint_as_float(in[TID * 32 + 3] )), "f"(__uint_as_float(in[TID * 32 + 4] )), "f"(__uint_as_float(in[TID * 32 + 5] )), "f"(__uint_as_float(in[TID * 32 + 6] )));
}

//# mma_m16n8k8_row_col_f32_bf16_bf16_f32_raw block=[128,1,1] result=f32
KERNEL {
    float* d = (float*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%7,%8,%9,%10};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "f"(__uint_as_float(in[TID * 32 + 3] )), "f"(__uint_as_float(in[TID * 32 + 4] )), "f"(__uint_as_float(in[TID * 32 + 5] )), "f"(__uint_as_float(in[TID * 32 + 6] )));
}

//# mma_m16n8k8_row_col_f16_f16_f16_f16_raw block=[128,1,1] result=f16
KERNEL {
    unsigned* d = (unsigned*)out + TID * 2;
    asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3}, {%4}, {%5,%6};"
        : "=r"(d[0]), "=r"(d[1])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ));
}

//# mma_m8n8k4_row_col_f64_f64_f64_f64 block=[128,1,1] result=f64
KERNEL {
    double* d = (double*)out + TID * 2;
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%4,%5};"
        : "=d"(d[0]), "=d"(d[1])
        : "d"((int)in[TID * 32 + 0] / 3e8), "d"((int)in[TID * 32 + 1] / 3e8), "d"((int)in[TID * 32 + 2] / 3e8), "d"((int)in[TID * 32 + 3] / 3e8));
}

//# mma_m8n8k4_row_col_f32_f16_f16_f32 block=[128,1,1] result=f32
KERNEL {
    float* d = (float*)out + TID * 8;
    asm("mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9}, {%10,%11}, {%12,%13,%14,%15,%16,%17,%18,%19};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3]), "=f"(d[4]), "=f"(d[5]), "=f"(d[6]), "=f"(d[7])
        : "r"(in[TID * 32 + 0] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 1] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 2] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 3] & 0x9fff9fff | 0x20002000), "f"(__uint_as_float(in[TID * 32 + 4] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 5] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 7] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 8] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 9] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 10] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 11] & 0x83ffffff | 0x38000000)));
}

//# mma_m8n8k4_col_row_f32_f16_f16_f32 block=[128,1,1] result=f32
KERNEL {
    float* d = (float*)out + TID * 8;
    asm("mma.sync.aligned.m8n8k4.col.row.f32.f16.f16.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9}, {%10,%11}, {%12,%13,%14,%15,%16,%17,%18,%19};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3]), "=f"(d[4]), "=f"(d[5]), "=f"(d[6]), "=f"(d[7])
        : "r"(in[TID * 32 + 0] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 1] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 2] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 3] & 0x9fff9fff | 0x20002000), "f"(__uint_as_float(in[TID * 32 + 4] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 5] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 7] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 8] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 9] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 10] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 11] & 0x83ffffff | 0x38000000)));
}

//# mma_m8n8k4_row_row_f16_f16_f16_f16 block=[128,1,1] result=f16
KERNEL {
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sync.aligned.m8n8k4.row.row.f16.f16.f16.f16 {%0,%1,%2,%3}, {%4,%5}, {%6,%7}, {%8,%9,%10,%11};"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 1] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 2] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 3] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 4] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 5] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 6] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 7] & 0x9fff9fff | 0x20002000));
}

//# mma_m8n8k4_col_col_f32_f16_f16_f16 block=[128,1,1] result=f32
KERNEL {
    float* d = (float*)out + TID * 8;
    asm("mma.sync.aligned.m8n8k4.col.col.f32.f16.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9}, {%10,%11}, {%12,%13,%14,%15};"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3]), "=f"(d[4]), "=f"(d[5]), "=f"(d[6]), "=f"(d[7])
        : "r"(in[TID * 32 + 0] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 1] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 2] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 3] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 4] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 5] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 6] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 7] & 0x9fff9fff | 0x20002000));
}

//# mma_m8n8k16_row_col_s32_u8_s8_s32 block=[128,1,1]
KERNEL {
    unsigned* d = (unsigned*)out + TID * 2;
    asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32 {%0,%1}, {%2}, {%3}, {%4,%5};"
        : "=r"(d[0]), "=r"(d[1])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ));
}

//# mma_m16n8k16_row_col_s32_u8_s8_s32 block=[128,1,1]
KERNEL {
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k16.row.col.s32.u8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%7,%8,%9,%10};"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ));
}

//# mma_m16n8k32_row_col_satfinite_s32_u8_s8_s32 block=[128,1,1]
KERNEL {
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k32.row.col.satfinite.s32.u8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ), "r"(in[TID * 32 + 7] ), "r"(in[TID * 32 + 8] ), "r"(in[TID * 32 + 9] ));
}

//# mma_m8n8k32_row_col_s32_s4_u4_s32 block=[128,1,1]
KERNEL {
    unsigned* d = (unsigned*)out + TID * 2;
    asm("mma.sync.aligned.m8n8k32.row.col.s32.s4.u4.s32 {%0,%1}, {%2}, {%3}, {%4,%5};"
        : "=r"(d[0]), "=r"(d[1])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ));
}

//# mma_m16n8k32_row_col_s32_s4_u4_s32 block=[128,1,1]
KERNEL {
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s4.u4.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%7,%8,%9,%10};"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ));
}

//# mma_m16n8k64_row_col_s32_s4_u4_s32 block=[128,1,1]
KERNEL {
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k64.row.col.s32.s4.u4.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ), "r"(in[TID * 32 + 7] ), "r"(in[TID * 32 + 8] ), "r"(in[TID * 32 + 9] ));
}

//# mma_m8n8k128_row_col_s32_b1_b1_s32_xor_popc block=[128,1,1]
KERNEL {
    unsigned* d = (unsigned*)out + TID * 2;
    asm("mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc {%0,%1}, {%2}, {%3}, {%4,%5};"
        : "=r"(d[0]), "=r"(d[1])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ));
}

//# mma_m16n8k128_row_col_s32_b1_b1_s32_and_popc block=[128,1,1]
KERNEL {
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k128.row.col.s32.b1.b1.s32.and.popc {%0,%1,%2,%3}, {%4,%5}, {%6}, {%7,%8,%9,%10};"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ));
}

//# mma_m16n8k256_row_col_s32_b1_b1_s32_xor_popc block=[128,1,1]
KERNEL {
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.xor.popc {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ), "r"(in[TID * 32 + 7] ), "r"(in[TID * 32 + 8] ), "r"(in[TID * 32 + 9] ));
}

//# mma_sp0_m16n8k16_row_col_f32_f16_f16_f32 block=[128,1,1] result=f32
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x489cde >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    float* d = (float*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6,%7}, {%8,%9,%10,%11}, %12, 0;"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 1] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 2] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 3] & 0x9fff9fff | 0x20002000), "f"(__uint_as_float(in[TID * 32 + 4] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 5] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 7] & 0x83ffffff | 0x38000000)), "r"(meta));
}

//# mma_sp0_m16n8k8_row_col_f32_tf32_tf32_f32 block=[128,1,1] result=f32
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x4e4e4e >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    float* d = (float*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5}, {%6,%7}, {%8,%9,%10,%11}, %12, 0;"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 1] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 2] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 3] & 0x83ffffff | 0x3c000000), "f"(__uint_as_float(in[TID * 32 + 4] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 5] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 7] & 0x83ffffff | 0x38000000)), "r"(meta));
}

//# mma_sp3_m16n8k16_row_col_f32_f16_f16_f32 block=[128,1,1] result=f32
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x489cde >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    float* d = (float*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6,%7}, {%8,%9,%10,%11}, %12, 3;"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 1] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 2] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 3] & 0x9fff9fff | 0x20002000), "f"(__uint_as_float(in[TID * 32 + 4] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 5] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 7] & 0x83ffffff | 0x38000000)), "r"(meta));
}

//# mma_sp3_m16n8k8_row_col_f32_tf32_tf32_f32 block=[128,1,1] result=f32
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x4e4e4e >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    float* d = (float*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5}, {%6,%7}, {%8,%9,%10,%11}, %12, 3;"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 1] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 2] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 3] & 0x83ffffff | 0x3c000000), "f"(__uint_as_float(in[TID * 32 + 4] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 5] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 6] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 7] & 0x83ffffff | 0x38000000)), "r"(meta));
}

//# mma_sp1_m16n8k32_row_col_f32_f16_f16_f32 block=[128,1,1] result=f32
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x489cde >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    float* d = (float*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9,%10,%11}, {%12,%13,%14,%15}, %16, 1;"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 1] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 2] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 3] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 4] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 5] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 6] & 0x9fff9fff | 0x20002000), "r"(in[TID * 32 + 7] & 0x9fff9fff | 0x20002000), "f"(__uint_as_float(in[TID * 32 + 8] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 9] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 10] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 11] & 0x83ffffff | 0x38000000)), "r"(meta));
}

//# mma_sp1_m16n8k16_row_col_f32_tf32_tf32_f32 block=[128,1,1] result=f32
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x4e4e4e >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    float* d = (float*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k16.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9,%10,%11}, {%12,%13,%14,%15}, %16, 1;"
        : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
        : "r"(in[TID * 32 + 0] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 1] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 2] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 3] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 4] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 5] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 6] & 0x83ffffff | 0x3c000000), "r"(in[TID * 32 + 7] & 0x83ffffff | 0x3c000000), "f"(__uint_as_float(in[TID * 32 + 8] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 9] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 10] & 0x83ffffff | 0x38000000)), "f"(__uint_as_float(in[TID * 32 + 11] & 0x83ffffff | 0x38000000)), "r"(meta));
}

//# mma_sp0_m16n8k32_row_col_s32_s8_s8_s32 block=[128,1,1]
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x489cde >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6,%7}, {%8,%9,%10,%11}, %12, 0;"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ), "r"(in[TID * 32 + 7] ), "r"(meta));
}

//# mma_sp0_m16n8k64_row_col_s32_u4_s4_s32 block=[128,1,1]
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x489cde >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k64.row.col.s32.u4.s4.s32 {%0,%1,%2,%3}, {%4,%5}, {%6,%7}, {%8,%9,%10,%11}, %12, 0;"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ), "r"(in[TID * 32 + 7] ), "r"(meta));
}

//# mma_sp1_m16n8k32_row_col_s32_s8_s8_s32 block=[128,1,1]
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x489cde >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6,%7}, {%8,%9,%10,%11}, %12, 1;"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ), "r"(in[TID * 32 + 7] ), "r"(meta));
}

//# mma_sp1_m16n8k64_row_col_s32_u4_s4_s32 block=[128,1,1]
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x489cde >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k64.row.col.s32.u4.s4.s32 {%0,%1,%2,%3}, {%4,%5}, {%6,%7}, {%8,%9,%10,%11}, %12, 1;"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ), "r"(in[TID * 32 + 7] ), "r"(meta));
}

//# mma_sp0_m16n8k64_row_col_s32_s8_s8_s32 block=[128,1,1]
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x489cde >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k64.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9,%10,%11}, {%12,%13,%14,%15}, %16, 0;"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ), "r"(in[TID * 32 + 7] ), "r"(in[TID * 32 + 8] ), "r"(in[TID * 32 + 9] ), "r"(in[TID * 32 + 10] ), "r"(in[TID * 32 + 11] ), "r"(meta));
}

//# mma_sp0_m16n8k128_row_col_s32_u4_s4_s32 block=[128,1,1]
KERNEL {
    unsigned meta = 0;
    for (int i = 0; i < 8; ++i) meta = meta << 4 | (0x489cde >> in[2048 + TID * 8 + i] % 6 * 4 & 15);
    unsigned* d = (unsigned*)out + TID * 4;
    asm("mma.sp.sync.aligned.m16n8k128.row.col.s32.u4.s4.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9,%10,%11}, {%12,%13,%14,%15}, %16, 0;"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
        : "r"(in[TID * 32 + 0] ), "r"(in[TID * 32 + 1] ), "r"(in[TID * 32 + 2] ), "r"(in[TID * 32 + 3] ), "r"(in[TID * 32 + 4] ), "r"(in[TID * 32 + 5] ), "r"(in[TID * 32 + 6] ), "r"(in[TID * 32 + 7] ), "r"(in[TID * 32 + 8] ), "r"(in[TID * 32 + 9] ), "r"(in[TID * 32 + 10] ), "r"(in[TID * 32 + 11] ), "r"(meta));
}

//# wmma_m16n16k16_half block=[32,1,1]
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) half s[2048];
    __shared__ __align__(32) half start[1024];
    for (int i = TID; i < 2048; i += 32) s[i] = (float)(in[i] % 9);
    for (int i = TID; i < 1024; i += 32) start[i] = (float)(i % 50);
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, half, col_major> a;
    fragment<matrix_b, 16, 16, 16, half, row_major> b;
    fragment<accumulator, 16, 16, 16, half> sum;
    load_matrix_sync(sum, start, 32, mem_col_major);
    load_matrix_sync(a, s, 32);
    load_matrix_sync(b, s + 1024, 32);
    mma_sync(sum, a, b, sum);
    store_matrix_sync((half*)out, sum, 40, mem_row_major);
}

//# wmma_m32n8k16_half block=[32,1,1]
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) half s[2048];
    __shared__ __align__(32) float start[1024];
    for (int i = TID; i < 2048; i += 32) s[i] = (float)(in[i] % 9);
    for (int i = TID; i < 1024; i += 32) start[i] = (float)(i % 50);
    __syncwarp();
    fragment<matrix_a, 32, 8, 16, half, row_major> a;
    fragment<matrix_b, 32, 8, 16, half, row_major> b;
    fragment<accumulator, 32, 8, 16, float> sum;
    load_matrix_sync(sum, start, 32, mem_row_major);
    load_matrix_sync(a, s, 32);
    load_matrix_sync(b, s + 1024, 32);
    mma_sync(sum, a, b, sum);
    store_matrix_sync((float*)out, sum, 40, mem_row_major);
}

//# wmma_m8n32k16_half block=[32,1,1]
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) half s[2048];
    __shared__ __align__(32) float start[1024];
    for (int i = TID; i < 2048; i += 32) s[i] = (float)(in[i] % 9);
    for (int i = TID; i < 1024; i += 32) start[i] = (float)(i % 50);
    __syncwarp();
    fragment<matrix_a, 8, 32, 16, half, col_major> a;
    fragment<matrix_b, 8, 32, 16, half, col_major> b;
    fragment<accumulator, 8, 32, 16, float> sum;
    load_matrix_sync(sum, start, 32, mem_col_major);
    load_matrix_sync(a, s, 32);
    load_matrix_sync(b, s + 1024, 32);
    mma_sync(sum, a, b, sum);
    store_matrix_sync((float*)out, sum, 40, mem_col_major);
}

//# wmma_m16n16k16_bfloat16 block=[32,1,1]
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) __nv_bfloat16 s[2048];
    __shared__ __align__(32) float start[1024];
    for (int i = TID; i < 2048; i += 32) s[i] = (float)(in[i] % 9);
    for (int i = TID; i < 1024; i += 32) start[i] = (float)(i % 50);
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, __nv_bfloat16, row_major> a;
    fragment<matrix_b, 16, 16, 16, __nv_bfloat16, row_major> b;
    fragment<accumulator, 16, 16, 16, float> sum;
    load_matrix_sync(sum, start, 32, mem_row_major);
    load_matrix_sync(a, s, 32);
    load_matrix_sync(b, s + 1024, 32);
    mma_sync(sum, a, b, sum);
    store_matrix_sync((float*)out, sum, 40, mem_row_major);
}

//# wmma_m32n8k16_bfloat16 block=[32,1,1]
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) __nv_bfloat16 s[2048];
    __shared__ __align__(32) float start[1024];
    for (int i = TID; i < 2048; i += 32) s[i] = (float)(in[i] % 9);
    for (int i = TID; i < 1024; i += 32) start[i] = (float)(i % 50);
    __syncwarp();
    fragment<matrix_a, 32, 8, 16, __nv_bfloat16, col_major> a;
    fragment<matrix_b, 32, 8, 16, __nv_bfloat16, col_major> b;
    fragment<accumulator, 32, 8, 16, float> sum;
    load_matrix_sync(sum, start, 32, mem_col_major);
    load_matrix_sync(a, s, 32);
    load_matrix_sync(b, s + 1024, 32);
    mma_sync(sum, a, b, sum);
    store_matrix_sync((float*)out, sum, 40, mem_col_major);
}

//# wmma_m16n16k8_tf32 block=[32,1,1]
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) float s[2048];
    __shared__ __align__(32) float start[1024];
    for (int i = TID; i < 2048; i += 32) s[i] = (float)(in[i] % 9);
    for (int i = TID; i < 1024; i += 32) start[i] = (float)(i % 50);
    __syncwarp();
    fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> a;
    fragment<matrix_b, 16, 16, 8, precision::tf32, row_major> b;
    fragment<accumulator, 16, 16, 8, float> sum;
    load_matrix_sync(sum, start, 32, mem_row_major);
    load_matrix_sync(a, s, 32);
    load_matrix_sync(b, s + 1024, 32);
    mma_sync(sum, a, b, sum);
    store_matrix_sync((float*)out, sum, 40, mem_row_major);
}

//# wmma_m16n16k16_signed_char block=[32,1,1]
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) signed char s[2048];
    __shared__ __align__(32) int start[1024];
    for (int i = TID; i < 2048; i += 32) s[i] = (float)(in[i] % 9);
    for (int i = TID; i < 1024; i += 32) start[i] = (float)(i % 50);
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, signed char, row_major> a;
    fragment<matrix_b, 16, 16, 16, signed char, row_major> b;
    fragment<accumulator, 16, 16, 16, int> sum;
    load_matrix_sync(sum, start, 32, mem_row_major);
    load_matrix_sync(a, s, 32);
    load_matrix_sync(b, s + 1024, 32);
    mma_sync(sum, a, b, sum);
    store_matrix_sync((int*)out, sum, 40, mem_row_major);
}

//# wmma_m8n32k16_signed_char block=[32,1,1]
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) signed char s[2048];
    __shared__ __align__(32) int start[1024];
    for (int i = TID; i < 2048; i += 32) s[i] = (float)(in[i] % 9);
    for (int i = TID; i < 1024; i += 32) start[i] = (float)(i % 50);
    __syncwarp();
    fragment<matrix_a, 8, 32, 16, signed char, col_major> a;
    fragment<matrix_b, 8, 32, 16, signed char, col_major> b;
    fragment<accumulator, 8, 32, 16, int> sum;
    load_matrix_sync(sum, start, 32, mem_col_major);
    load_matrix_sync(a, s, 32);
    load_matrix_sync(b, s + 1024, 32);
    mma_sync(sum, a, b, sum);
    store_matrix_sync((int*)out, sum, 40, mem_col_major);
}

//# wmma_m32n8k16_unsigned_char block=[32,1,1]
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) unsigned char s[2048];
    __shared__ __align__(32) int start[1024];
    for (int i = TID; i < 2048; i += 32) s[i] = (float)(in[i] % 9);
    for (int i = TID; i < 1024; i += 32) start[i] = (float)(i % 50);
    __syncwarp();
    fragment<matrix_a, 32, 8, 16, unsigned char, row_major> a;
    fragment<matrix_b, 32, 8, 16, unsigned char, col_major> b;
    fragment<accumulator, 32, 8, 16, int> sum;
    load_matrix_sync(sum, start, 32, mem_row_major);
    load_matrix_sync(a, s, 32);
    load_matrix_sync(b, s + 1024, 32);
    mma_sync(sum, a, b, sum);
    store_matrix_sync((int*)out, sum, 40, mem_col_major);
}

//# wmma_m8n8k4_double block=[32,1,1]
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) double s[2048];
    __shared__ __align__(32) double start[1024];
    for (int i = TID; i < 2048; i += 32) s[i] = (float)(in[i] % 9);
    for (int i = TID; i < 1024; i += 32) start[i] = (float)(i % 50);
    __syncwarp();
    fragment<matrix_a, 8, 8, 4, double, row_major> a;
    fragment<matrix_b, 8, 8, 4, double, col_major> b;
    fragment<accumulator, 8, 8, 4, double> sum;
    load_matrix_sync(sum, start, 32, mem_row_major);
    load_matrix_sync(a, s, 32);
    load_matrix_sync(b, s + 1024, 32);
    mma_sync(sum, a, b, sum);
    store_matrix_sync((double*)out, sum, 40, mem_col_major);
}

//# wmma_m8n8k32_s4 block=[32,1,1]
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
KERNEL {
    __shared__ __align__(32) int s[2048];
    __shared__ __align__(32) int start[1024];
    for (int i = TID; i < 2048; i += 32) s[i] = in[i];
    for (int i = TID; i < 1024; i += 32) start[i] = (float)(i % 50);
    __syncwarp();
    fragment<matrix_a, 8, 8, 32, experimental::precision::s4, row_major> a;
    fragment<matrix_b, 8, 8, 32, experimental::precision::s4, col_major> b;
    fragment<accumulator, 8, 8, 32, int> sum;
    load_matrix_sync(sum, start, 32, mem_row_major);
    load_matrix_sync(a, s, 32);
    load_matrix_sync(b, s + 1024, 32);
    mma_sync(sum, a, b, sum);
    store_matrix_sync((int*)out, sum, 40, mem_col_major);
}

//# carries
KERNEL {
    unsigned __int128 a = *(const unsigned __int128*)(in + 8 * TID), b = *(const unsigned __int128*)(in + 8 * TID + 4);
    unsigned __int128* o = (unsigned __int128*)out + 5 * TID;
    o[0] = a + b, o[1] = a - b, o[2] = a * b, o[3] = a / (b >> TID | 1);
    unsigned* w = (unsigned*)(o + 4);
    asm("mad.lo.cc.u32 %0, %4, %5, %6; madc.hi.cc.u32 %1, %4, %5, %6; addc.cc.u32 %2, %4, %6; addc.u32 %3, 0, 0;"
        : "=&r"(w[0]), "=&r"(w[1]), "=&r"(w[2]), "=&r"(w[3]) : "r"(in[TID]), "r"(in[TID + 1]), "r"(in[TID + 2]));
}

//# borrows
KERNEL {
    unsigned* w = out + 4 * TID;
    asm("sub.cc.u32 %0, %4, %5; subc.cc.u32 %1, %5, %6; subc.cc.s32 %2, %4, %4; subc.u32 %3, 0, 0;"
        : "=&r"(w[0]), "=&r"(w[1]), "=&r"(w[2]), "=&r"(w[3]) : "r"(in[TID]), "r"(in[TID + 1]), "r"(in[TID + 2]));
}

//# two_predicates
KERNEL {
    unsigned* w = out + 4 * TID;
    asm("{ .reg .pred p, q, c, r, s; setp.gt.s32 c, %4, 0; setp.lt.or.u32 p|q, %4, %5, !c; setp.lt.and.f16x2 r|s, %4, %5, c;"
        "selp.u32 %0, 1, 2, p; selp.u32 %1, 1, 2, q; selp.u32 %2, 1, 2, r; selp.u32 %3, 1, 2, s; }"
        : "=&r"(w[0]), "=&r"(w[1]), "=&r"(w[2]), "=&r"(w[3]) : "r"(in[TID]), "r"(in[TID + 1]));
}

//# virtual_calls_and_pointers
struct Shape { __device__ virtual unsigned area(unsigned x) const = 0; };
struct Square : Shape { __device__ unsigned area(unsigned x) const override { return x * x; } };
struct Strip : Shape { unsigned width; __device__ unsigned area(unsigned x) const override { return x * width; } };
__device__ unsigned twice(unsigned x) { return 2 * x; }
__device__ unsigned halve(unsigned x) { return x / 2; }
__device__ unsigned (*table[2])(unsigned) = {twice, halve};
KERNEL {
    Square square;
    Strip strip;
    strip.width = TID;
    const Shape* shapes[2] = {&square, &strip};
    out[TID] = table[in[TID] >> 1 & 1](shapes[in[TID] & 1]->area(in[TID] % 100));
}

//# heap grid=[2,1,1] block=[40,1,1]
KERNEL {
    unsigned n = in[TID] % 9 + 1, *list = new unsigned[n];
    for (unsigned i = 0; i < n; ++i) list[i] = i * TID;
    out[blockIdx.x * 40 + TID] = list[in[TID + 50] % n];
    delete[] list;
}

//# jump_table
KERNEL {
    unsigned v = in[TID];
    for (int i = 0; i < 6; ++i) switch (v % 11) {
        case 0: v = v / 3 + in[i]; break;
        case 1: v ^= in[v % 64]; continue;
        case 2: v = __brev(v); break;
        case 3: out[TID] = i; return;
        case 4: v += in[TID + i];
        case 5: v *= 77; break;
        case 6: v = __popc(v) + in[9]; break;
        case 7: v -= in[300 + i]; break;
        case 8: v = ~v; break;
        default: v >>= 1;
    }
    out[TID] = v + __reduce_add_sync(1 << TID % 32, v);
}

//# shuffles_in_both_branches
__device__ __noinline__ unsigned exchange(unsigned v) { return __shfl_xor_sync(ALL, v, 17); }
KERNEL {
    unsigned v = in[TID];
    if (v & 1) out[TID] = exchange(v * 3) + 1;
    else out[TID + 128] = exchange(v + 5) * 7;
    int same;
    out[256 + TID] = __match_all_sync(ALL, TID / 48, &same) ^ same ^ __uni_sync(ALL, TID < 40) << 1;
    out[384 + TID] = __match_any_sync(ALL, (unsigned long long)(v % 3) << 40);
    if (v & 2) out[512 + TID] = __activemask();
}

//# shuffle_from_exited_lanes block=[20,1,1] fault=uninitialized
KERNEL { out[TID] = __shfl_down_sync(ALL, in[TID], 8); }

//# named_barriers
KERNEL {
    __shared__ unsigned box[64];
    unsigned sum = 0;
    for (int round = 0; round < 5; ++round) {
        if (TID < 64) {
            if (round) asm volatile("bar.sync 2, 128;" ::: "memory");
            box[TID] = in[round * 64 + TID];
            asm volatile("bar.arrive 1, 128;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 128;" ::: "memory");
            sum += box[127 - TID];
            if (round < 4) asm volatile("bar.arrive 2, 128;" ::: "memory");
        }
    }
    out[TID] = sum + __syncthreads_and(sum != 5);
}

//# float_atomics
#include <cuda_bf16.h>
#include <cuda_fp16.h>
KERNEL {
    __shared__ float tiny[128];
    tiny[TID] = 0;
    atomicAdd(tiny + TID, __uint_as_float(TID));
    atomicAdd((float*)out + 128 + TID, __uint_as_float(TID));
    out[TID] = __float_as_uint(tiny[TID]);
    atomicAdd((__half*)(out + 300) + TID % 3, __half(1.0f));
    atomicAdd((__half2*)(out + 310), __floats2half2_rn(1, 2));
    atomicAdd((__nv_bfloat162*)(out + 311), __floats2bfloat162_rn(1, 2));
    atomicAdd((double*)(out + 320), in[TID] % 99);
    atomicDec(out + 330, 40);
    atomicMax((long long*)(out + 340), (long long)(int)in[TID] << 9);
    atomicCAS((unsigned short*)(out + 400) + TID, (unsigned short)0, (unsigned short)in[TID]);
    atomicOr_block(out + 350, 1 << TID % 7);
}

//# double_math result=f64 tolerance=1e-14
KERNEL {
    double x = (int)in[TID] * 0x1p-28, *o = (double*)out + TID * 16;
    o[0] = exp(x), o[1] = log(x), o[2] = sin(x * 1e12), o[3] = tan(x), o[4] = erfc(x), o[5] = pow(fabs(x), 1.7);
    o[6] = cbrt(x), o[7] = rsqrt(x), o[8] = atan2(x, 1.5), o[9] = lgamma(x), o[10] = fmod(x, 0.3), o[11] = j0(x);
    o[12] = asinh(x), o[13] = normcdfinv(fabs(x) / 8), o[14] = hypot(x, 3.0), o[15] = remainder(x, 0.7);
}

//# half_math result=f16 tolerance=2e-3
#include <cuda_bf16.h>
#include <cuda_fp16.h>
KERNEL {
    half x = (int)in[TID] * 0x1p-29f, *o = (half*)out + TID * 10;
    __nv_bfloat16 y = (float)x;
    o[0] = hexp(x), o[1] = hlog(x), o[2] = hsin(x), o[3] = hsqrt(x), o[4] = x / half(3.0f), o[5] = hrint(x);
    o[6] = (float)(y * y + y), o[7] = (float)__hmax(y, -y), o[8] = (float)(y < __nv_bfloat16(1)), o[9] = (float)__nv_bfloat16((double)x / 3);
}

//# simd_intrinsics
KERNEL {
    unsigned a = in[TID], b = in[TID + 128], *o = out + TID * 16;
    o[0] = __vabsdiffs4(a, b), o[1] = __vaddss2(a, b), o[2] = __vavgs4(a, b), o[3] = __vcmpgts2(a, b);
    o[4] = __vsads4(a, b), o[5] = __vmaxu4(a, b), o[6] = __vnegss4(a), o[7] = __vsubus4(a, b);
    o[8] = __vimax3_s16x2(a, b, a ^ b), o[9] = __viaddmin_s32_relu(a, b, 77), o[10] = __hadd((int)a, (int)b);
    asm("vadd.s32.u32.s32 %0.b1, %1.b2, %2.h1, %1;" : "=r"(o[11]) : "r"(a), "r"(b));
    asm("vsub4.s32.s32.s32.sat %0.b31, %1.b5024, %2.b1173, %2;" : "=r"(o[12]) : "r"(a), "r"(b));
    asm("vmad.s32.s32.u32.sat %0, -%1.h0, %2.b3, %1;" : "=r"(o[13]) : "r"(a), "r"(b));
    asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(o[14]) : "r"(a));
}

//# cooperative_groups
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;
KERNEL {
    __shared__ __align__(16) unsigned s[128];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, s, in, sizeof s);
    cg::wait(block);
    unsigned v = s[127 - TID], *o = out + TID * 8;
    auto eight = cg::tiled_partition<8>(block);
    auto warp = cg::tiled_partition<32>(block);
    o[0] = cg::reduce(eight, v, cg::plus<unsigned>());
    o[1] = cg::inclusive_scan(warp, v);
    o[2] = cg::reduce(cg::tiled_partition<64>(block), v, cg::greater<unsigned>());
    auto alike = cg::labeled_partition(warp, v % 3);
    o[3] = alike.size() << 8 | alike.thread_rank();
    o[4] = cg::reduce(alike, v % 100 * 1.0f, cg::plus<float>());
    if (v & 1) o[5] = cg::coalesced_threads().shfl(v, 0);
}

//# barrier_and_pipeline
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#pragma nv_diag_suppress static_var_with_dynamic_init
KERNEL {
    __shared__ __align__(16) unsigned s[2][128];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cooperative_groups::this_thread_block();
    if (TID == 0) init(&barrier, 128);
    block.sync();
    cuda::memcpy_async(block, s[0], in, cuda::aligned_size_t<16>(512), barrier);
    barrier.arrive_and_wait();
    unsigned sum = s[0][127 - TID];
    barrier.arrive_and_wait();
    auto pipeline = cuda::make_pipeline(block, &state);
    for (int tile = 0, fetched = 0; tile < 5; ++tile) {
        for (; fetched < 5 && fetched < tile + 2; ++fetched) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, s[fetched % 2], in + 128 * fetched, cuda::aligned_size_t<4>(512), pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        sum += s[tile % 2][TID ^ 77];
        pipeline.consumer_release();
    }
    out[TID] = sum;
}

//# acquire_and_release grid=[6,1,1] block=[64,1,1]
#include <cuda/atomic>
KERNEL {
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> turn(out[0]);
    if (TID == 0) while (turn.load(cuda::memory_order_acquire) != 5 - blockIdx.x) {}
    __syncthreads();
    out[1 + TID] = out[1 + TID] * 3 + in[blockIdx.x];
    __syncthreads();
    if (TID == 0) turn.fetch_add(1, cuda::memory_order_release);
}

//# cub_scan_sort_and_partial_tiles
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
KERNEL {
    using Load = cub::BlockLoad<unsigned, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Store = cub::BlockStore<unsigned, 128, 4, cub::BLOCK_STORE_TRANSPOSE>;
    using Radix = cub::BlockRadixSort<unsigned, 128, 4>;
    using Merge = cub::BlockMergeSort<unsigned, 128, 4>;
    using Scan = cub::BlockScan<unsigned, 128>;
    using Reduce = cub::BlockReduce<unsigned, 128, cub::BLOCK_REDUCE_RAKING>;
    __shared__ Load::TempStorage load;
    __shared__ Store::TempStorage store;
    __shared__ Radix::TempStorage radix;
    __shared__ Merge::TempStorage merge;
    __shared__ Scan::TempStorage scan;
    __shared__ Reduce::TempStorage reduce;
    unsigned keys[4], valid = 400 + in[0] % 7;
    Load(load).Load(in, keys, valid, 0u);
    Radix(radix).Sort(keys);
    Scan(scan).ExclusiveSum(keys, keys);
    Merge(merge).Sort(keys, [](unsigned a, unsigned b) { return a < b; }, valid, ~0u);
    Store(store).Store(out, keys, valid);
    unsigned sum = Reduce(reduce).Sum(in[TID], valid / 8);
    if (TID == 0) out[1000] = sum;
}

//# cub_histogram_and_warp_scan
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
KERNEL {
    using Histogram = cub::BlockHistogram<unsigned char, 128, 2, 256>;
    using Scan = cub::WarpScan<float, 7>;
    using Reduce = cub::WarpReduce<double, 20>;
    __shared__ Histogram::TempStorage histogram;
    __shared__ Scan::TempStorage scan[4];
    __shared__ Reduce::TempStorage reduce[4];
    __shared__ unsigned bins[256];
    unsigned char samples[2] = {(unsigned char)in[TID], (unsigned char)in[TID + 128]};
    Histogram(histogram).Histogram(samples, bins);
    __syncthreads();
    out[TID] = bins[TID] << 16 | bins[TID + 128];
    if (TID % 32 < 7) Scan(scan[TID / 32]).InclusiveSum(in[TID] % 50 * 1.0f, ((float*)out)[128 + TID]);
    if (TID % 32 < 20) {
        double sum = Reduce(reduce[TID / 32]).Sum(in[TID]);
        if (TID % 32 == 0) ((double*)out)[200 + TID] = sum;
    }
}

//# stack_allocation
__device__ __noinline__ unsigned pick(const unsigned* in, unsigned n) {
    unsigned* list;
    asm volatile("{ .reg .u64 local; alloca.u64 local, %1, 4; cvta.local.u64 %0, local; }" : "=l"(list) : "l"(4ull * n));
    for (unsigned i = 0; i < n; ++i) list[i] = in[i] + n;
    return list[in[n] % n];
}
KERNEL { out[TID] = pick(in, TID % 13 + 1); }
