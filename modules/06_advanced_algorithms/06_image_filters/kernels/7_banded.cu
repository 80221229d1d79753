// New: tensor cores do the sums along the rows. Cut a row into segments of 16 samples. Each segment's sums are the
// samples around it times the same matrix, which has the weights on a band and zeros elsewhere:
//
//     [ s0 s1 s2 s3 s4 s5 ]   [ w0  .  .  . ]
//     [ s4 s5 s6 s7 s8 s9 ] x [ w1 w0  .  . ]        for segments of 4, and a radius of 1
//     [ ...               ]   [ w2 w1 w0  . ]
//                             [  . w2 w1 w0 ] ...
//
// Most of the multiplications are by zero, and it is still far cheaper. A thread gets the same columns in every row,
// so it does the sums down the columns in its own registers.
//
// Launch: blocks of one warp. Each goes down a strip that is WIDTH samples wide, and the grid's size says how tall.
// ALIGNMENT is 16, 4 or 1: the most of these that divides a row's samples.

#include "async_copy.cuh"
#include "blur.cuh"

constexpr int SEGMENT = 16, WIDTH = 16 * SEGMENT, DEPTH = 32, HALO = (RADIUS * CHANNELS + 15) / 16 * 16;
constexpr int STEPS = (SEGMENT + 2 * HALO + DEPTH - 1) / DEPTH, SPAN = WIDTH - SEGMENT + STEPS * DEPTH;
// Tensor cores multiply bytes, so a larger weight goes in as two.
constexpr int PLANES = WEIGHT_SUM < 256 ? 1 : 2;

// The rows of one turn: as many as a window has.
using Tile = unsigned char[TAPS][SPAN];

// Lane i points at half of row i % 16 of a matrix of 16 x 32 bytes, and gets its part of that matrix.
__device__ __forceinline__ uint4 load_matrix(const unsigned char* shared) {
    uint4 a;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a.x), "=r"(a.y), "=r"(a.z), "=r"(a.w)
                 : "r"(unsigned(__cvta_generic_to_shared(shared)))
                 : "memory");
    return a;
}

// Adds that matrix times one of 32 x 8. Lane 4g + t has columns 2t and 2t + 1 of row g, and then of row g + 8.
__device__ __forceinline__ void multiply_add(uint4& sums, uint4 a, uint2 b) {
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
        "%3};"
        : "+r"(sums.x), "+r"(sums.y), "+r"(sums.z), "+r"(sums.w)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

// Starts to copy the rows from `top` on, and their samples from `first` on. Those outside the image arrive as zeros.
__device__ __forceinline__ void start_tile(Tile& tile, const unsigned char* image, int top, int first, int height,
                                           int samples) {
#pragma unroll 1
    for (int x = threadIdx.x * ALIGNMENT; x < SPAN; x += 32 * ALIGNMENT) {
        const bool is_inside = unsigned(first + x) < samples;
#pragma unroll
        for (int y = 0; y < TAPS; y++) {
            const unsigned char* from = image + size_t(nearest(top + y, height)) * samples + (first + x);
#if ALIGNMENT > 1
            copy_async<ALIGNMENT>(&tile[y][x], from, is_inside);
#else
            tile[y][x] = is_inside ? *from : 0;
#endif
        }
    }
    commit_copies();
}

// Repeats the first and the last pixel of each row outwards, if the tile has them.
__device__ __forceinline__ void extend_edges(Tile& tile, int first, int samples) {
    const int end = samples - first;
    if (first >= 0 && end >= SPAN) return;
    for (int i = threadIdx.x; i < TAPS * RADIUS * CHANNELS; i += 32) {
        unsigned char* row = tile[i / (RADIUS * CHANNELS)];
        const int past = i % (RADIUS * CHANNELS);
        if (first < 0) row[HALO - RADIUS * CHANNELS + past] = row[HALO + past % CHANNELS];
        if (end + past < SPAN) row[end + past] = row[end - CHANNELS + past % CHANNELS];
    }
    __syncwarp();  // The rows are whole.
}

// This lane's part of the banded matrix. Two products share out a segment's columns, in such a way that a lane ends up
// with four neighbours.
struct Band {
    uint2 parts[PLANES][2][STEPS];

    __device__ __forceinline__ Band() {
        // A column of the matrix is this one, moved down.
        __shared__ unsigned column[SEGMENT + STEPS * DEPTH];
        for (int i = threadIdx.x; i < SEGMENT + STEPS * DEPTH; i += 32) {
            const unsigned distance = i - SEGMENT - HALO + RADIUS * CHANNELS;
            column[i] = distance % CHANNELS == 0 && distance < TAPS * CHANNELS ? weights[distance / CHANNELS] : 0;
        }
        __syncwarp();  // The column is whole.
        const int g = threadIdx.x / 4, t = threadIdx.x % 4;
#pragma unroll
        for (int i = 0; i < PLANES * 2 * STEPS; i++) {
            const int plane = i / STEPS / 2, half = i / STEPS % 2, step = i % STEPS;
            const unsigned* own = column + SEGMENT - (g / 2 * 4 + 2 * half + g % 2) + step * DEPTH + 4 * t;
            uint2& part = parts[plane][half][step] = {};
            for (int k = 0; k < 4; k++) {
                part = {__byte_perm(part.x, own[k] >> 8 * plane, 0x4321),
                        __byte_perm(part.y, own[16 + k] >> 8 * plane, 0x4321)};
            }
        }
    }

    // The sums along a row, around samples 4 * lane to 4 * lane + 3 of each half of the strip.
    __device__ __forceinline__ void multiply(unsigned (&row_sums)[8], const unsigned char* row) const {
        uint4 a[STEPS];
        for (int step = 0; step < STEPS; step++)
            a[step] = load_matrix(row + (threadIdx.x % 16 + threadIdx.x / 16) * SEGMENT + step * DEPTH);
        for (int half = 0; half < 2; half++) {
            uint4 planes[2] = {};
            for (int i = 0; i < PLANES * STEPS; i++)
                multiply_add(planes[i % PLANES], a[i / PLANES], parts[i % PLANES][half][i / PLANES]);
            const auto [low, high] = planes;
            unsigned* own = &row_sums[2 * half];
            own[0] = low.x + (high.x << 8), own[1] = low.y + (high.y << 8);
            own[4] = low.z + (high.z << 8), own[5] = low.w + (high.w << 8);
        }
    }
};

// Four samples of the result, from sums[..][first] on. The window's rows lie round a ring, with its middle at `middle`.
__device__ __forceinline__ unsigned four_means(const unsigned (&sums)[TAPS][8], int middle, int first) {
    const auto weight = [](int distance) { return WEIGHT_SUM == TAPS ? 1 : weights[RADIUS + distance]; };
    unsigned bytes = 0;
#pragma unroll
    for (int i = first; i < first + 4; i++) {
        unsigned sum = weight(0) * sums[middle][i];
#pragma unroll
        for (int j = 1; j <= RADIUS; j++)
            sum += weight(j) * (sums[(middle + TAPS - j) % TAPS][i] + sums[(middle + j) % TAPS][i]);
        bytes = __byte_perm(bytes, rounded_mean(sum), 0x4321);
    }
    return bytes;
}

// Stores `count` of the four, or all if it is more. Given an `if`, the compiler would put all their arithmetic in it.
__device__ __forceinline__ void store_bytes(unsigned char* to, unsigned four, int count) {
#if ALIGNMENT > 1
    asm volatile("{ .reg .pred p; setp.gt.s32 p, %2, 0; @p st.global.u32 [%0], %1; }"
                 :
                 : "l"(to), "r"(four), "r"(count));
#else
    for (int i = 0; i < 4; i++) {
        if (i < count) to[i] = four >> 8 * i;
    }
#endif
}

extern "C" __global__ void __launch_bounds__(32, RADIUS <= 4 ? 12 : 8)
    banded(const unsigned char* image, unsigned char* blurred, int height, int width) {
    __shared__ __align__(16) Tile tiles[2];
    const int samples = width * CHANNELS, across = (samples + WIDTH - 1) / WIDTH, down = gridDim.x / across;
    const int tall = (height + down * TAPS - 1) / (down * TAPS) * TAPS, left = blockIdx.x % across * WIDTH,
              top = blockIdx.x / across * tall;
    const int rows = min(tall, height - top), room = samples - left - 4 * threadIdx.x;

    // Tile 0 ends with the rows that come before the first window's last, and each later one completes TAPS windows.
    const auto start = [&](int tile) {
        if ((tile - 1) * TAPS >= rows) return;
        start_tile(tiles[tile % 2], image, top + RADIUS + (tile - 1) * TAPS, left - HALO, height, samples);
    };
    const auto take = [&](int tile) -> const Tile& {
        wait_for_copies();
        __syncwarp();  // This tile has landed, and the last has been read.
        start(tile + 1);
        extend_edges(tiles[tile % 2], left - HALO, samples);
        return tiles[tile % 2];
    };
    start(0);
    const Band band;
    unsigned sums[TAPS][8];
    const Tile& above = take(0);
#pragma unroll
    for (int y = 1; y < TAPS; y++) band.multiply(sums[y], above[y]);

    unsigned char* to = blurred + size_t(top) * samples + left + 4 * threadIdx.x;
    for (int done = 0; done < rows; done += TAPS) {
        const Tile& tile = take(done / TAPS + 1);
        // With no branch between the rows, one row's products run while the one before is summed.
#pragma unroll
        for (int y = 0; y < TAPS; y++, to += samples) {
            band.multiply(sums[y], tile[y]);
            for (int x = 0; x < WIDTH; x += WIDTH / 2) {
                const unsigned means = four_means(sums, (y + TAPS - RADIUS) % TAPS, x ? 4 : 0);
                store_bytes(to + x, means, done + y < rows ? room - x : 0);
            }
        }
    }
}
