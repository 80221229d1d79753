// The losses that have a term for each element: mean squared error and KL divergence. The gradient needs the same two
// numbers as the term, so it is written in the same pass. If REDUCES is set, each block leaves the sum of its terms.
//
// Launch: blocks of THREADS threads. The first `tiles` take TILE elements each, and need the arrays to start at a
// multiple of 16 bytes. The others take what is left, a thread for each element.

#include "pitch.cuh"
#include "upstream.cuh"
#include "warp.cuh"

// Without a reduction, the terms and their gradients from above are arrays of floats, which then set the width.
constexpr int PACK = REDUCES ? Pack<Float>::SIZE : Pack<float>::SIZE;
constexpr int TILE = THREADS * PACKS * PACK;

// pointwise.rs fills it in.
struct Arrays {
    Elements<const Float> x, target;
    Upstream dloss;
    float* losses;       // A sum for each block, or each term.
    Elements<Float> dx;  // Null if only the loss is wanted.
    size_t n;
    unsigned tiles;
    float factor;  // What the reduction multiplies each term by.
};

struct Term {
    float loss, slope;
};

struct SquaredError {
    __device__ static Term of(float x, float target) { return {(x - target) * (x - target), 2 * (x - target)}; }
};

// x is a log-probability, and the target a probability. 0 · ln 0 counts as 0.
struct Divergence {
    __device__ static Term of(float x, float target) {
        return {(target == 0 ? 0 : target * __logf(target)) - target * x, -target};
    }
};

// Both are log-probabilities.
struct DivergenceOfLogs {
    __device__ static Term of(float x, float target) { return {__expf(target) * (target - x), -__expf(target)}; }
};

// Returns the sum of the terms of COUNT packs of N elements, which lie a block apart.
template <class Loss, int COUNT, int N>
__device__ __forceinline__ float run_packs(const Arrays& arrays, size_t first) {
    float x[COUNT][N], target[COUNT][N], dloss[COUNT][N], sum = 0;
    const float scale = REDUCES && arrays.dx ? arrays.dloss[0] * arrays.factor : 0;
#pragma unroll
    for (int pack = 0; pack < COUNT; pack++) {
        const size_t i = first + pack * THREADS * N;
        load_pack(x[pack], arrays.x + i);
        load_pack(target[pack], arrays.target + i);
        if (!REDUCES && arrays.dx) load_pack(dloss[pack], arrays.dloss + i);
    }
#pragma unroll
    for (int pack = 0; pack < COUNT; pack++) {
        const size_t i = first + pack * THREADS * N;
        float losses[N], dx[N];
#pragma unroll
        for (int k = 0; k < N; k++) {
            const Term term = Loss::of(x[pack][k], target[pack][k]);
            sum += losses[k] = term.loss;
            dx[k] = term.slope * (REDUCES ? scale : dloss[pack][k]);
        }
        if (!REDUCES) store_pack(arrays.losses + i, losses);
        if (arrays.dx) store_pack(arrays.dx + i, dx);
    }
    return sum;
}

template <class Loss>
__device__ __forceinline__ void run_block(const Arrays& arrays) {
    float sum = 0;
    if (blockIdx.x < arrays.tiles) {
        sum = run_packs<Loss, PACKS, PACK>(arrays, size_t(blockIdx.x) * TILE + threadIdx.x * PACK);
    } else {
        const size_t i = size_t(arrays.tiles) * TILE + size_t(blockIdx.x - arrays.tiles) * THREADS + threadIdx.x;
        if (i < arrays.n) sum = run_packs<Loss, 1, 1>(arrays, i);
    }
    if (REDUCES) {
        sum = block_sum(sum);
        if (threadIdx.x == 0) arrays.losses[blockIdx.x] = sum;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) mse(Arrays arrays) { run_block<SquaredError>(arrays); }

extern "C" __global__ void __launch_bounds__(THREADS) kl_div(Arrays arrays) { run_block<Divergence>(arrays); }

extern "C" __global__ void __launch_bounds__(THREADS) kl_div_of_logs(Arrays arrays) {
    run_block<DivergenceOfLogs>(arrays);
}
