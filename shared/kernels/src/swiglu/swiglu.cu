// The gate of a gated linear unit, y = f(gate) · up. With Swish as the FUNCTION it is SwiGLU, as in Llama.
//
//   dgate = dy · up · f'(gate)      dup = dy · f(gate)
//
// Each array has a pitch of its own, so gate and up may be the halves of one projection. An output may be an input.
//
// Launch: blocks of THREADS threads. The first `tiles` take TILE elements each, and need the arrays' rows to start at a
// multiple of 16 bytes. The others take what is left, a thread for each element.

#include "functions.cuh"
#include "pitch.cuh"

constexpr int PACK = Pack<Float>::SIZE;
constexpr int TILE = THREADS * PACKS * PACK;

// mod.rs fills it in.
struct Gating {
    Elements<const Float> gate, up, dy;
    Elements<Float> out, dup;  // `out` is y, or dgate.
    union {
        FUNCTION f;
        float settings[3];  // The members of f, as the host writes them.
    };
};

// Takes COUNT packs of N elements, which lie a block apart. All of their loads start before it works on any.
template <bool BACKWARD, int COUNT, int N>
__device__ __forceinline__ void run_packs(const Gating& gating, size_t first) {
    float gate[COUNT][N], up[COUNT][N], dy[COUNT][N];
#pragma unroll
    for (int pack = 0; pack < COUNT; pack++) {
        const size_t i = first + pack * THREADS * N;
        load_pack(gate[pack], gating.gate + i);
        load_pack(up[pack], gating.up + i);
        if (BACKWARD) load_pack(dy[pack], gating.dy + i);
    }
#pragma unroll
    for (int pack = 0; pack < COUNT; pack++) {
        const size_t i = first + pack * THREADS * N;
        float out[N], dup[N];
        for (int k = 0; k < N; k++) {
            const float opening = gating.f.forward(gate[pack][k]);
            out[k] = BACKWARD ? gating.f.backward(gate[pack][k], dy[pack][k] * up[pack][k]) : opening * up[pack][k];
            if (BACKWARD) dup[k] = opening * dy[pack][k];
        }
        store_pack(gating.out + i, out);
        if (BACKWARD) store_pack(gating.dup + i, dup);
    }
}

template <bool BACKWARD>
__device__ __forceinline__ void run_block(const Gating& gating, unsigned tiles, size_t n) {
    if (blockIdx.x < tiles) {
        run_packs<BACKWARD, PACKS, PACK>(gating, size_t(blockIdx.x) * TILE + threadIdx.x * PACK);
    } else {
        const size_t i = size_t(tiles) * TILE + size_t(blockIdx.x - tiles) * THREADS + threadIdx.x;
        if (i < n) run_packs<BACKWARD, 1, 1>(gating, i);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) swiglu(Gating gating, unsigned tiles, size_t n) {
    run_block<false>(gating, tiles, n);
}

extern "C" __global__ void __launch_bounds__(THREADS) swiglu_backward(Gating gating, unsigned tiles, size_t n) {
    run_block<true>(gating, tiles, n);
}
