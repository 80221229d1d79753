// Measures the constants of the emulator's model of time (shared/emulator/src/timing/machine.rs) on a real GPU:
//
//     nvcc -O3 -arch=native --extended-lambda microbenchmarks.cu && ./a.out

#include "timer.cuh"

constexpr int THREADS = 256;

__global__ void nothing() {}

__device__ unsigned hash(unsigned x) {
    x = (x ^ x >> 16) * 0x7feb352d, x = (x ^ x >> 15) * 0x846ca68b;
    return x ^ x >> 16;
}

// One thread's loads, each of which needs the one before. They wrap round within `mask`.
__global__ void chase(const unsigned* zeros, unsigned mask, int steps, unsigned* out) {
    unsigned at = 0;
    for (int step = 0; step < steps; step++) at = (at + zeros[at] + 1056) & mask;
    *out = at;
}

// Goes over `count` vectors `rounds` times, past L1.
template <bool READS, bool WRITES>
__global__ void stream(const uint4* from, uint4* to, unsigned count, int rounds) {
    uint4 value = {};
    for (int round = 0; round < rounds; round++) {
        const unsigned i = ((blockIdx.x + round * 977) * THREADS + threadIdx.x) & (count - 1);
        if (READS) value.x |= __ldcg(from + i).x | __ldcg(from + i).w;
        if (WRITES) to[i] = value;
    }
    if (value.x) *to = value;
}

// Every lane has a sector of its own, in a line of its own.
template <bool WRITES>
__global__ void scattered(unsigned* array, unsigned mask, int rounds) {
    unsigned seen = 0, place = hash(blockIdx.x * THREADS + threadIdx.x);
    for (int round = 0; round < rounds; round++, place = place * 1664525 + 1013904223) {
        if (WRITES) array[place >> 4 & mask] = 0;
        if (!WRITES) seen |= __ldcg(array + (place >> 4 & mask));
    }
    if (seen) *array = seen;
}

// Loads that hit L1, with this many words between lanes.
__global__ void from_l1(const unsigned* array, int stride, int rounds, unsigned* out) {
    unsigned seen = 0;
#pragma unroll 8
    for (int round = 0; round < rounds; round++) seen |= array[threadIdx.x % 32 * stride + round % 256 * 32];
    if (seen) *out = seen;
}

template <class T>
__global__ void global_atomics(T* table, unsigned mask, int rounds) {
    for (int round = 0; round < rounds; round++)
        atomicAdd(table + (hash((blockIdx.x * THREADS + threadIdx.x) * rounds + round) & mask), T(1));
}

template <class T, bool ADDS_ONE>
__global__ void shared_atomics(T* out, int stride, int rounds) {
    __shared__ T table[1024];
    for (int i = threadIdx.x; i < 1024; i += THREADS) table[i] = 0;
    __syncthreads();
    for (int round = 0; round < rounds; round++)
        atomicAdd(table + threadIdx.x % 32 * stride + round % 32 * 32, ADDS_ONE ? T(1) : T(round));
    __syncthreads();
    *out = table[0];
}

__constant__ float constants[1024];

// CHAINS values, each of which goes through `step` again and again.
template <class T, int CHAINS, class Step>
__global__ void repeat(T* out, int rounds, Step step) {
    T values[CHAINS], sum = 0;
    for (int i = 0; i < CHAINS; i++) values[i] = out[i] + threadIdx.x;
#pragma unroll 16
    for (int round = 0; round < rounds; round++) {
        for (T& value : values) value = step(value, round);
    }
    for (T value : values) sum += value;
    out[CHAINS] = sum;
}

int main() {
    cudaDeviceProp card;
    int kilohertz;
    check(cudaGetDeviceProperties(&card, 0)), check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0));
    const int sms = card.multiProcessorCount, wave = sms * card.maxThreadsPerMultiProcessor / THREADS;
    const double gigahertz = kilohertz / 1e6, launch = nanoseconds([] { nothing<<<1, 32>>>(); });
    const auto ns = [=](auto run) { return nanoseconds(run) - launch; };
    // The cycles of one SM for each turn of each warp, in a full wave.
    const auto cycles = [=](int turns, auto run) { return ns(run) * gigahertz / turns / (wave / sms * THREADS / 32); };
    unsigned *const a = zeros<unsigned>(1 << 28), *const b = zeros<unsigned>(1 << 28);
    uint4 *const from = reinterpret_cast<uint4*>(a), *const to = reinterpret_cast<uint4*>(b);
    printf("%s\nlaunch: %.0f ns\n", card.name, launch);
    printf("further launch: %.0f ns\n", ns([] {
                                            for (int i = 0; i < 11; i++) nothing<<<1, 32>>>();
                                        }) / 10);
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 101; i++) nothing<<<1, 32, 0, cudaStreamPerThread>>>();
    check(cudaStreamEndCapture(cudaStreamPerThread, &graph)), check(cudaGraphInstantiate(&replay, graph));
    printf("further launch in a graph: %.0f ns\n", ns([=] { cudaGraphLaunch(replay, 0); }) / 100);
    for (int threads : {32, 256, 1024})
        printf("block of %d: %.3f ns\n", threads, ns([=] { nothing<<<1 << 20, threads>>>(); }) / (1 << 20));

    for (auto [level, mask] : {std::pair{"L1", (1u << 12) - 1}, {"L2", (1u << 18) - 1}, {"DRAM", (1u << 28) - 1}}) {
        const auto of = [=, mask = mask](int steps) { return ns([=] { chase<<<1, 1>>>(a, mask, steps, b); }); };
        printf("latency of %s: %.0f cycles\n", level, (of(20000) - of(10000)) / 10000 * gigahertz);
    }
    for (auto [level, count, rounds] : {std::tuple{"DRAM", 1u << 26, 1}, {"L2", 1u << 19, 128}}) {
        const auto rate = [=, count = count, rounds = rounds](auto kernel) {
            return 16.0 * count * rounds / ns([=] { kernel<<<count / THREADS, THREADS>>>(from, to, count, rounds); });
        };
        printf("%s: reads %.0f GB/s, writes %.0f, both %.0f\n", level, rate(stream<true, false>),
               rate(stream<false, true>), 2 * rate(stream<true, true>));
    }
    for (auto [level, mask] : {std::pair{"L2", (1u << 20) - 1}, {"DRAM", (1u << 28) - 1}}) {
        const auto rate = [=, mask = mask](auto kernel) {
            return 64.0 * wave * THREADS / ns([=] { kernel<<<wave, THREADS>>>(a, mask, 64); });
        };
        printf("scattered sectors of %s: reads %.1f a ns, writes %.1f\n", level, rate(scattered<false>),
               rate(scattered<true>));
    }
    for (int stride : {0, 1, 2, 8, 32, 33, 257})
        printf("load from L1, stride %d: %.2f cycles\n", stride,
               cycles(1024, [=] { from_l1<<<wave, THREADS>>>(a, stride, 1024, b); }));
    for (unsigned words : {1, 8, 32, 256, 1024, 4096, 65536, 1 << 20}) {
        const auto each = [=](auto* table) {
            return ns([=] { global_atomics<<<wave, THREADS>>>(table, words - 1, 8); }) / (8.0 * wave * THREADS);
        };
        printf("atomic on one of %u words: integer %.4f ns, float %.4f\n", words, each(b),
               each(reinterpret_cast<float*>(b) + (1 << 20)));
    }
    for (int stride : {0, 1}) {
        const auto each = [=](auto kernel, auto* out) {
            return cycles(64, [=] { kernel<<<wave, THREADS>>>(out, stride, 64); });
        };
        printf("shared atomic, stride %d: of 1 %.1f cycles, integer %.1f, float %.1f\n", stride,
               each(shared_atomics<unsigned, true>, b), each(shared_atomics<unsigned, false>, b),
               each(shared_atomics<float, false>, reinterpret_cast<float*>(b)));
    }

    const auto instruction = [=](const char* name, auto example, auto step) {
        using T = decltype(example);
        T* const out = zeros<T>(16);
        const double busy = cycles(8 * 512, [=] { repeat<T, 8><<<wave, THREADS>>>(out, 512, step); });
        printf("%s: %.2f cycles of an SM, latency %.1f\n", name, busy,
               ns([=] { repeat<T, 1><<<1, 32>>>(out, 8192, step); }) * gigahertz / 8192);
    };
    instruction("fma.f32", 0.f, [] __device__(float x, int) { return x * x + 0.5f; });
    instruction("fma.f64", 0.0, [] __device__(double x, int) { return x * x + 0.5; });
    instruction("mad.s32", 0, [] __device__(int x, int) { return x * x + 3; });
    instruction("div.f32", 0.f, [] __device__(float x, int) { return 1.5f / x + 1; });
    instruction("div.f64", 0.0, [] __device__(double x, int) { return 1.5 / x + 1; });
    instruction("div.s32", 0, [] __device__(int x, int) { return 1234567 / x + 1; });
    instruction("sqrt.f32", 0.f, [] __device__(float x, int) { return sqrtf(x) + 1; });
    instruction("sin.approx", 0.f, [] __device__(float x, int) { return __sinf(x); });
    instruction("shuffle", 0, [] __device__(int x, int) { return __shfl_xor_sync(~0u, x, 1) + 1; });
    instruction("barrier", 0, [] __device__(int x, int) { return __syncthreads(), x; });
    instruction("fence", 0, [] __device__(int x, int) { return __threadfence(), x; });
    instruction("32 constants", 0.f,
                [] __device__(float x, int) { return x + constants[(__float_as_int(x) + threadIdx.x) % 32]; });
}
