// New: a thread keeps POINTS points in registers and does a whole FFT of that size on them, four or five stages' worth.
// Shared memory serves only to swap points between those rounds: once for 1024 = 32 x 32, where the last rung took ten.
//
// The host compiles this file for one length, 2^LOG_N, in PASSES passes, so every stride below is a constant.
//
// Launch: blocks of THREADS threads, one for every THREADS * POINTS points, for pass = 0, 1...

#include "small_fft.cuh"

constexpr unsigned N = 1u << LOG_N;

// One spare float after every POINTS spreads a warp's strided writes over the banks.
__device__ constexpr unsigned padded(unsigned i) { return i + i / POINTS; }

// The passes share the length's bits evenly.
__device__ constexpr unsigned radix_of(int pass) { return 1u << (LOG_N + pass) / PASSES; }

__device__ constexpr unsigned done_before(int pass) {
    return pass == 0 ? 1 : done_before(pass - 1) * radix_of(pass - 1);
}

// A block's butterflies of RADIX points: its columns. A team of threads shares each, and member m of the team holds
// points m, m + TEAM, m + 2 TEAM...
template <unsigned RADIX>
struct Columns {
    static constexpr unsigned TEAM = RADIX / POINTS, COUNT = THREADS / TEAM;
    // Where a warp spans columns, each starts a few banks after the last.
    static constexpr unsigned PITCH = padded(RADIX) + (PASSES > 1 ? (COUNT < 32 ? 32 / COUNT : 1) : 0);

    struct Place {
        unsigned column, member;
    };

    // Neighbouring threads take whatever is adjacent in global memory: a column's points, or else the columns.
    static __device__ Place place(bool points_are_adjacent) {
        const unsigned thread = threadIdx.x % THREADS;  // Tells the compiler its range.
        return points_are_adjacent ? Place{thread / TEAM, thread % TEAM} : Place{thread % COUNT, thread / COUNT};
    }

    // Stockham stages of radix POINTS, from transforms of length DONE up to RADIX. The thread comes with the points of
    // place `from`, and leaves with the frequencies of place `to`.
    template <unsigned DONE = 1>
    static __device__ __forceinline__ void transform(float2 (&v)[POINTS], float* shared, Place from, Place to) {
        // The last round may have a smaller radix. The thread then does several butterflies.
        constexpr unsigned SIZE = RADIX / DONE < POINTS ? RADIX / DONE : POINTS, EACH = POINTS / SIZE;
#pragma unroll
        for (unsigned b = 0; b < EACH; b++) {
            float2 butterfly[SIZE];
#pragma unroll
            for (unsigned r = 0; r < SIZE; r++) butterfly[r] = v[b + r * EACH];
            if constexpr (DONE > 1) apply_twiddles<false>(butterfly, 0, (from.member + b * TEAM) % DONE, DONE * SIZE);
            small_fft(butterfly);
#pragma unroll
            for (unsigned r = 0; r < SIZE; r++) v[b + r * EACH] = butterfly[r];
        }
        if constexpr (DONE * SIZE < RADIX) {
            const unsigned k = from.member % DONE;
            float* write = shared + from.column * PITCH + padded((from.member - k) * POINTS + k);
            const float* read = shared + to.column * PITCH + padded(to.member);
            // The real parts go first and the imaginary parts after them, which halves the shared memory.
#pragma unroll
            for (int part = 0; part < 2; part++) {
                if (DONE > 1 || part > 0) __syncthreads();  // The last swap has been read before it is overwritten.
#pragma unroll
                for (unsigned i = 0; i < POINTS; i++) write[padded(i * DONE)] = part ? v[i].y : v[i].x;
                __syncthreads();  // Everyone has written before anyone reads.
#pragma unroll
                for (unsigned i = 0; i < POINTS; i++) (part ? v[i].y : v[i].x) = read[padded(i * TEAM)];
            }
            transform<DONE * SIZE>(v, shared, to, to);
        }
    }
};

template <int PASS>
__device__ __forceinline__ void run_pass(const float2* x, float2* y, size_t points, float direction, float* shared) {
    constexpr unsigned RADIX = radix_of(PASS), DONE = done_before(PASS), STRIDE = N / RADIX;
    using Block = Columns<RADIX>;
    const auto from = Block::place(STRIDE == 1), to = Block::place(DONE == 1);
    // The inverse is the forward transform of the conjugates, conjugated.
    const float flip = direction * FORWARD;

    const size_t read = size_t(blockIdx.x) * Block::COUNT + from.column;
    const unsigned j = read % STRIDE;
    // A column past the end repeats the first signal, which costs less than a test for each load, and is not stored.
    x += (read < points / RADIX ? (read - j) * RADIX : 0) + j + from.member * STRIDE;
    float2 v[POINTS];
#pragma unroll
    for (unsigned i = 0; i < POINTS; i++) {
        v[i] = x[i * Block::TEAM * STRIDE];
        if (PASS == 0) v[i].y *= flip;
    }

    if constexpr (DONE > 1) apply_twiddles<true>(v, j % DONE * from.member, j % DONE * Block::TEAM, DONE * RADIX);
    Block::transform(v, shared, from, to);

    const size_t written = size_t(blockIdx.x) * Block::COUNT + to.column;
    if (written >= points / RADIX) return;
    const unsigned k = written % DONE;
    y += (written - k) * RADIX + k + to.member * DONE;
#pragma unroll
    for (unsigned i = 0; i < POINTS; i++)
        y[i * Block::TEAM * DONE] = {v[i].x, PASS == PASSES - 1 ? v[i].y * flip : v[i].y};
}

// The bound holds a thread to four registers for each point, so that some blocks load while others compute.
extern "C" __global__ void __launch_bounds__(THREADS, POINTS < 16 ? 1 : 16384 / (THREADS * POINTS))
    registers(const float2* x, float2* y, size_t points, int pass, float direction) {
    __shared__ float shared[padded(THREADS * POINTS) + THREADS];
    if (pass == 0) run_pass<0>(x, y, points, direction, shared);
#if PASSES > 1
    if (pass == 1) run_pass<1>(x, y, points, direction, shared);
#endif
#if PASSES > 2
    if (pass == 2) run_pass<2>(x, y, points, direction, shared);
#endif
}
