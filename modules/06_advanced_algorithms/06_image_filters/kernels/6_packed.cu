// New: samples stay packed, four to a word, for as long as they can. Going down the columns first, a thread loads whole
// words, and dp2a multiplies two bytes by two weights at once. The sums along the rows then go out 16 bytes at a time.
//
// Launch: a block of THREADS threads for each tile of ROWS rows of WIDTH samples.

#include "blur.cuh"

constexpr int THREADS = 128, ROWS = 16, RUN = 16;
// The threads' words cover a tile and the halo on either side of it.
constexpr int HALO = (RADIUS * CHANNELS + 3) / 4 * 4, WIDTH = (4 * THREADS - 2 * HALO) / 32 * 32;

// Samples `first` to `first + 3` of each row that the tile needs.
__device__ __forceinline__ void load_words(unsigned (&words)[ROWS + 2 * RADIUS], const unsigned char* image, int top,
                                           int first, int height, int width) {
    const int samples = width * CHANNELS;
    const auto row = [&](int i) { return image + size_t(nearest(top + i - RADIUS, height)) * samples; };
    if (samples % 4 == 0 && first >= 0 && first < samples) {
#pragma unroll
        for (int i = 0; i < ROWS + 2 * RADIUS; i++) words[i] = *reinterpret_cast<const unsigned*>(row(i) + first);
    } else {
        int at[4];
        for (int i = 0; i < 4; i++) {
            const int shifted = first + i + HALO * CHANNELS;  // Not negative, so that it divides as it should.
            at[i] = nearest(shifted / CHANNELS - HALO, width) * CHANNELS + shifted % CHANNELS;
        }
#pragma unroll
        for (int i = 0; i < ROWS + 2 * RADIUS; i++)
            words[i] = row(i)[at[0]] | row(i)[at[1]] << 8 | row(i)[at[2]] << 16 | row(i)[at[3]] << 24;
    }
}

__device__ __forceinline__ unsigned weight_or_zero(int tap) { return unsigned(tap) < TAPS ? weights[tap] : 0; }

extern "C" __global__ void __launch_bounds__(THREADS)
    packed(const unsigned char* image, unsigned char* blurred, int height, int width) {
    // Eight lanes read two runs in each of four rows. The spare element puts those in different banks.
    __shared__ uint4 column_sums[ROWS][THREADS + 1];
    const int samples = width * CHANNELS, across = (samples + WIDTH - 1) / WIDTH;
    const int top = blockIdx.x / across * ROWS, left = blockIdx.x % across * WIDTH;

    unsigned words[ROWS + 2 * RADIUS];
    load_words(words, image, top, left - HALO + 4 * threadIdx.x, height, width);
#pragma unroll
    for (int y = 0; y < ROWS; y++) {
        uint4 sums = {};
#pragma unroll
        for (int row = y / 2 * 2; row < y + TAPS; row += 2) {
            // Two rows, shuffled so that each sample's two bytes are neighbours.
            const unsigned low = __byte_perm(words[row], words[row + 1], 0x5140);
            const unsigned high = __byte_perm(words[row], words[row + 1], 0x7362);
            const unsigned pair = weight_or_zero(row - y) | weight_or_zero(row + 1 - y) << 16;
            sums = {__dp2a_lo(pair, low, sums.x), __dp2a_hi(pair, low, sums.y), __dp2a_lo(pair, high, sums.z),
                    __dp2a_hi(pair, high, sums.w)};
        }
        column_sums[y][threadIdx.x] = sums;
    }
    __syncthreads();  // A row's sums come from all the threads.

    // A warp takes eight runs, a whole line, from each of four rows.
    const int y = threadIdx.x / 32 * 4 + threadIdx.x % 4, end = top + y < height ? min(WIDTH, samples - left) : 0;
    for (int x = threadIdx.x % 32 / 4 * RUN; x < end; x += 8 * RUN) {
        const uint4* run = &column_sums[y][x / 4];
        const auto at = [&](int i) {
            const uint4 four = run[(HALO + i) / 4];
            return (HALO + i) % 4 == 0 ? four.x : (HALO + i) % 4 == 1 ? four.y : (HALO + i) % 4 == 2 ? four.z : four.w;
        };
        unsigned sums[RUN], bytes[RUN / 4] = {};
        for (int i = 0; i < RUN; i++) sums[i] = weights[RADIUS] * at(i);
        // The weights are symmetric, so two samples share each multiplication.
#pragma unroll
        for (int j = 1; j <= RADIUS; j++) {
            for (int i = 0; i < RUN; i++)
                sums[i] += weights[RADIUS + j] * (at(i - j * CHANNELS) + at(i + j * CHANNELS));
        }
        for (int i = 0; i < RUN; i++) bytes[i / 4] = __byte_perm(bytes[i / 4], rounded_mean(sums[i]), 0x4321);

        unsigned char* to = blurred + size_t(top + y) * samples + left + x;
        if (samples % RUN == 0) {
            *reinterpret_cast<uint4*>(to) = {bytes[0], bytes[1], bytes[2], bytes[3]};
        } else if (samples % 4 == 0) {
            for (int i = 0; i < RUN; i += 4) {
                if (x + i < end) *reinterpret_cast<unsigned*>(to + i) = bytes[i / 4];
            }
        } else {
            for (int i = 0; i < RUN; i++) {
                if (x + i < end) to[i] = bytes[i / 4] >> i % 4 * 8;
            }
        }
    }
}
