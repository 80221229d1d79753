// Every step that follows a layer, in one trip through memory.
//
//   forward    out = dropout(f(x + bias)) + addend
//   backward   out = dropout(dy) · f'(x + bias) + addend
//
// The host compiles in the steps that it wants: a FUNCTION of functions.cuh, HAS_BIAS, HAS_DROPOUT and HAS_ADDEND. A
// thread loads PACKS packs of each array before it works on any, so that memory stays busy during the longer
// arithmetic. `out` may be one of the inputs.
//
// Launch: blocks of THREADS threads. The first `tiles` take TILE elements each, and need the arrays to start at a
// multiple of 16 bytes. The others take what is left, a thread for each element.

#include "bias.cuh"
#include "dropout.cuh"
#include "functions.cuh"
#include "pitch.cuh"

constexpr int PACK = Pack<Float>::SIZE;
constexpr int TILE = THREADS * PACKS * PACK;

// mod.rs fills it in.
struct Chain {
    Elements<const Float> x, dy, addend;
    Elements<Float> out;
    Bias bias;
    Dropout dropout;
    union {
        FUNCTION f;
        float settings[3];  // The members of f, as the host writes them.
    };
};

// Takes COUNT packs of N elements through the chain. A warp's packs lie side by side, so a thread's are a block apart.
template <bool BACKWARD, int COUNT, int N>
__device__ __forceinline__ void run_packs(const Chain& chain, size_t first) {
    float x[COUNT][N], dy[COUNT][N], addend[COUNT][N];
#pragma unroll
    for (int pack = 0; pack < COUNT; pack++) {
        const size_t i = first + pack * THREADS * N;
        load_pack(x[pack], chain.x + i);
        if (BACKWARD) load_pack(dy[pack], chain.dy + i);
        if (HAS_ADDEND) load_pack(addend[pack], chain.addend + i);
    }
#pragma unroll
    for (int pack = 0; pack < COUNT; pack++) {
        const size_t i = first + pack * THREADS * N;
        float (&values)[N] = x[pack];
        if (HAS_BIAS) chain.bias.add_to(values, i);
        if (HAS_DROPOUT && BACKWARD) chain.dropout.apply_to(dy[pack], i);
        for (int k = 0; k < N; k++) {
            values[k] = BACKWARD ? chain.f.backward(values[k], dy[pack][k]) : chain.f.forward(values[k]);
        }
        if (HAS_DROPOUT && !BACKWARD) chain.dropout.apply_to(values, i);
        if (HAS_ADDEND) {
            for (int k = 0; k < N; k++) values[k] += addend[pack][k];
        }
        store_pack(chain.out + i, values);
    }
}

template <bool BACKWARD>
__device__ __forceinline__ void run_block(const Chain& chain, unsigned tiles, size_t n) {
    if (blockIdx.x < tiles) {
        run_packs<BACKWARD, PACKS, PACK>(chain, size_t(blockIdx.x) * TILE + threadIdx.x * PACK);
    } else {
        const size_t i = size_t(tiles) * TILE + size_t(blockIdx.x - tiles) * THREADS + threadIdx.x;
        if (i < n) run_packs<BACKWARD, 1, 1>(chain, i);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) forward(Chain chain, unsigned tiles, size_t n) {
    run_block<false>(chain, tiles, n);
}

extern "C" __global__ void __launch_bounds__(THREADS) backward(Chain chain, unsigned tiles, size_t n) {
    run_block<true>(chain, tiles, n);
}
