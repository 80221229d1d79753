// Rotary position embedding (RoPE): pair i of each row is rotated by the angle position * frequency i. All the heads of
// a token share those angles, so a block works them out once, and then only moves memory.
//
// The host sets HEAD, the length of a row; INTERLEAVED, whether pair i is elements 2i and 2i + 1, or i and
// i + HEAD / 2; and PAIRS, how many of them a thread moves in one access.
//
// Launch: a row of blocks of 128 threads, one for each token of each sequence.

#include "floats.cuh"
#include "position.cuh"

constexpr int THREADS = 128, PIECES = HEAD / 2 / PAIRS;
constexpr int AT_ONCE = INTERLEAVED ? 4 : 2;  // So that a thread has four loads in flight.

struct Heads {
    Float* first;
    size_t sequence_stride, head_stride, token_stride;
    int heads, tokens;
};

// Frequency i is table[i], or if there is no table, 2^(i * log2_step).
struct Frequencies {
    const float* table;
    double log2_step;
};

// The cosine and the sine. At position 100,000 an angle in FP32 would be off by up to 0.004, so whole turns are taken
// away in FP64 first.
__device__ __forceinline__ float2 rotation(long long position, Frequencies frequencies, int pair) {
    constexpr double TURNS_IN_A_RADIAN = 0.15915494309189535;
    const double frequency = frequencies.table ? frequencies.table[pair] : exp2(pair * frequencies.log2_step);
    const double turns = position * frequency * TURNS_IN_A_RADIAN;
    float2 result;
    sincospif(2 * float(turns - rint(turns)), &result.y, &result.x);
    return result;
}

// PAIRS pairs of one row.
struct Piece {
    static constexpr int RUNS = INTERLEAVED ? 1 : 2, WIDTH = 2 * PAIRS / RUNS;
    float values[RUNS][WIDTH];

    __device__ float& at(int pair, int side) { return INTERLEAVED ? values[0][2 * pair + side] : values[side][pair]; }

    __device__ void load(const Float* row, int number) {
        for (int run = 0; run < RUNS; run++) load_pack(values[run], row + run * (HEAD / 2) + number * WIDTH);
    }
    __device__ void store(Float* row, int number) const {
        for (int run = 0; run < RUNS; run++) store_pack(row + run * (HEAD / 2) + number * WIDTH, values[run]);
    }
};

// `direction` is 1, or -1 for the backward pass: a rotation's transpose is its inverse.
extern "C" __global__ void __launch_bounds__(THREADS)
    rope(Heads x, Position first, Frequencies frequencies, int direction) {
    const int sequence = blockIdx.x / x.tokens, token = blockIdx.x % x.tokens;
    __shared__ float2 rotations[PAIRS][PIECES];  // This way round, neighbouring lanes read neighbouring banks.
    for (int pair = threadIdx.x; pair < HEAD / 2; pair += THREADS) {
        rotations[pair % PAIRS][pair / PAIRS] = rotation(direction * (first.in(sequence) + token), frequencies, pair);
    }
    __syncthreads();  // They are all there.

    Float* rows = x.first + sequence * x.sequence_stride + token * x.token_stride;
    const unsigned count = x.heads * PIECES;
    for (unsigned start = threadIdx.x; start < count; start += AT_ONCE * THREADS) {
        Piece pieces[AT_ONCE];
#pragma unroll
        for (unsigned j = 0, item = start; j < AT_ONCE; j++, item += THREADS) {
            if (item >= count) continue;
            pieces[j].load(rows + item / PIECES * x.head_stride, item % PIECES);
        }
#pragma unroll
        for (unsigned j = 0, item = start; j < AT_ONCE; j++, item += THREADS) {
            if (item >= count) continue;
#pragma unroll
            for (int pair = 0; pair < PAIRS; pair++) {
                const auto [cosine, sine] = rotations[pair][item % PIECES];
                const float a = pieces[j].at(pair, 0), b = pieces[j].at(pair, 1);
                pieces[j].at(pair, 0) = a * cosine - b * sine;
                pieces[j].at(pair, 1) = a * sine + b * cosine;
            }
            pieces[j].store(rows + item / PIECES * x.head_stride, item % PIECES);
        }
    }
}
