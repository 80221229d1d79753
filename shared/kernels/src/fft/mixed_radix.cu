// New: each stage has a radix of its own, so 1000 points are 10 x 10 x 10, and need no padding to a power of two.
//
// It is one Stockham pass, whose butterflies of RADIX points are its columns. A TEAM of threads does each, in stages of
// R1, R2, R3 and R4 that swap their points through shared memory. The host (mixed_radix.rs) compiles it for:
//
//     N, DONE        the points of a signal, and the length of the transforms that earlier passes have made
//     INNER          the elements from one point to the next: 1, or the width of a matrix whose columns are signals
//     HEIGHT         1, or the rows of an image of N points. Its first stages then transform the columns
//     READ, WRITTEN  the points of a signal in x and in y. Those that x lacks are zero, and those that y lacks are lost
//     EXTRAS         what else it does, as the bits below
//
// Launch: blocks of COUNT * TEAM threads, one for every COUNT columns, with COUNT * PITCH points of dynamic shared
// memory.

#include "real.cuh"
#include "small_dft.cuh"

// x is real; it is multiplied by the conjugate of `before`; the result by `after`; all is convolved (Bluestein); pairs
// of real numbers were taken for points.
constexpr bool REAL = EXTRAS & 1, BEFORE = EXTRAS & 2, AFTER = EXTRAS & 4, CONVOLVED = EXTRAS & 8, PAIRED = EXTRAS & 16;

constexpr unsigned RADIX = R1 * R2 * R3 * R4, THREADS = COUNT * TEAM;
// A column's points lie SPAN elements apart in x, and SPREAD apart in y.
constexpr unsigned SPAN = N / RADIX * INNER, SPREAD = DONE * INNER;
// A team whose own accesses would be under two sectors wide goes through shared memory.
constexpr bool COPIES_IN = SPAN == 1 && TEAM < 8, COPIES_OUT = SPREAD == 1 && (TEAM < 8 || PAIRED || HEIGHT > 1);

// A spare point after every R1 spreads the first stage's writes over the banks, if R1 is even.
__device__ constexpr unsigned padded(unsigned i) { return R1 % 2 ? i : i + i / R1; }

// Where a finished point waits. An image's come out column by column, and a spare point after each spreads a row over
// the banks.
__device__ constexpr unsigned parked(unsigned i) { return HEIGHT % 2 ? i : i + i / HEIGHT; }

// Neighbouring threads take whatever is adjacent in global memory: a column's points, or else the columns.
struct Place {
    unsigned column, member;

    __device__ Place(bool points_are_adjacent) {
        const unsigned thread = threadIdx.x % THREADS;  // Tells the compiler its range.
        column = points_are_adjacent ? thread / TEAM : thread % COUNT;
        member = points_are_adjacent ? thread % TEAM : thread / COUNT;
    }
};

extern __shared__ float2 shared[];

// The stages from transforms of length MADE up to RADIX. A point's number comes in two parts, of which the second is a
// constant. The first stage multiplies point i by twiddle(i * turn), for the earlier passes' sake.
template <bool ENDS_IN_SHARED, unsigned MADE, unsigned R, unsigned... LATER, class Load, class Store>
__device__ __forceinline__ void stages(Place from, Place to, unsigned turn, bool is_in_shared, Load load, Store store) {
    constexpr unsigned BUTTERFLIES = RADIX / R, EACH = (BUTTERFLIES + TEAM - 1) / TEAM;
    constexpr bool IS_LAST = MADE * R == RADIX;
    float2 v[EACH][R];
#pragma unroll
    for (unsigned b = 0; b < EACH; b++) {
        // A thread with no butterfly left repeats the last, which costs less than a test for each load.
        const unsigned j = min(from.member + b * TEAM, BUTTERFLIES - 1);
#pragma unroll
        for (unsigned r = 0; r < R; r++) v[b][r] = load(j, r * BUTTERFLIES);
    }
    if (is_in_shared && (!IS_LAST || ENDS_IN_SHARED)) __syncthreads();  // All have read before any overwrites.
#pragma unroll
    for (unsigned b = 0; b < EACH; b++) {
        const unsigned j = from.member + b * TEAM, k = j % MADE, first = (j - k) * R + k;
        if (j >= BUTTERFLIES) break;
        // An image's rows are transformed as if its columns never had been.
        constexpr unsigned ROWS = MADE < HEIGHT ? 1 : HEIGHT;
        if constexpr (MADE > ROWS) turn_points<false>(v[b], 0, k / ROWS, MADE * R / ROWS);
        if constexpr (MADE == 1 && DONE > 1) turn_points<true>(v[b], j * turn, BUTTERFLIES * turn, DONE * RADIX);
        small_dft(v[b]);
#pragma unroll
        for (unsigned r = 0; r < R; r++) {
            if (IS_LAST) store(first, r * MADE, v[b][r]);
            if (!IS_LAST) shared[from.column * PITCH + padded(first) + padded(r * MADE)] = v[b][r];
        }
    }
    if constexpr (!IS_LAST) {
        __syncthreads();  // All have written before any reads.
        const float2* column = shared + to.column * PITCH;
        const auto swapped = [=](unsigned j, unsigned on) { return column[padded(j) + padded(on)]; };
        stages<ENDS_IN_SHARED, MADE * R, LATER...>(to, to, 0, true, swapped, store);
    }
}

// A flip of -1 conjugates. The inverse is the forward transform of the conjugates, conjugated.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    mixed_radix(const void* x, float2* y, size_t columns, float flip_in, float flip_out,
                const float2* __restrict__ before, const float2* __restrict__ after) {
    const size_t first_column = size_t(blockIdx.x) * COUNT;
    const unsigned count = min(columns - first_column, size_t(COUNT));
    const Place from(SPAN == 1), to(R1 == RADIX ? SPAN == 1 : SPREAD == 1);

    // A column past the end repeats the last, and is not stored.
    const auto reader = [=](unsigned column) {
        const size_t number = first_column + min(column, count - 1), start = number / SPAN * READ * INNER;
        return [=, own = unsigned(number % SPAN)](unsigned i, unsigned on) {
            const size_t at = start + own + i * SPAN + on * SPAN;
            const unsigned point = own + (i + on) * SPAN;
            if (READ < N && point >= READ) return float2{};
            float2 value = REAL ? float2{static_cast<const float*>(x)[at], 0} : static_cast<const float2*>(x)[at];
            if (DONE == 1) value.y *= flip_in;
            return BEFORE ? value * conjugate(before[point]) : value;
        };
    };
    const auto writer = [=](unsigned column) {
        const size_t number = first_column + column;
        const unsigned k = number % SPREAD, own = (number % SPAN - k) * RADIX + k;
        return [=, signal = y + number / SPAN * WRITTEN * INNER](unsigned i, unsigned on, float2 value) {
            const unsigned point = own + (i + on) * SPREAD;
            if (column >= count || (WRITTEN < N && point >= WRITTEN)) return;
            if (AFTER) value = value * (CONVOLVED ? before : after)[point];
            if (DONE * RADIX == N) value.y *= flip_out;
            (signal + own + i * SPREAD)[on * SPREAD] = value;
        };
    };
    float2* const own = shared + to.column * PITCH;
    const auto from_shared = [=](unsigned i, unsigned on) { return shared[from.column * PITCH + i + on]; };
    const auto finish = [=, write = writer(to.column)](unsigned i, unsigned on, float2 value) {
        COPIES_OUT ? void(own[parked(i + on)] = value) : write(i, on, value);
    };

    if constexpr (COPIES_IN) {
#pragma unroll
        for (unsigned turn = 0; turn < (RADIX + TEAM - 1) / TEAM; turn++) {
            const unsigned i = min(turn * THREADS + threadIdx.x, COUNT * RADIX - 1);
            shared[i / RADIX * PITCH + i % RADIX] = reader(i / RADIX)(i % RADIX, 0);
        }
        __syncthreads();  // The columns are whole.
    }
    const auto start = [=, read = reader(from.column)](unsigned i, unsigned on) {
        return COPIES_IN ? from_shared(i, on) : read(i, on);
    };
    if constexpr (CONVOLVED) {
        const auto filter = [=](unsigned i, unsigned on, float2 value) {
            own[i + on] = conjugate(value * after[i + on]);
        };
        stages<true, 1, R1, R2, R3, R4>(from, to, 0, COPIES_IN, start, filter);
        __syncthreads();  // The spectrum is whole.
        stages<COPIES_OUT, 1, R1, R2, R3, R4>(from, to, 0, true, from_shared, finish);
    } else {
        const unsigned turn = (first_column + from.column) % SPREAD / INNER;
        stages<COPIES_OUT, 1, R1, R2, R3, R4>(from, to, turn, COPIES_IN, start, finish);
    }

    if constexpr (COPIES_OUT) {
        __syncthreads();  // The columns are whole.
        constexpr unsigned JOBS = PAIRED ? N / 2 + 1 : RADIX;
#pragma unroll 4
        for (unsigned i = threadIdx.x; i < count * JOBS; i += THREADS) {
            const float2* column = shared + i / JOBS * PITCH;
            const unsigned k = i % JOBS;
            if (PAIRED) untangle(column[k], column[k ? N - k : 0], k, N, y + (first_column + i / JOBS) * WRITTEN);
            if (!PAIRED) writer(i / JOBS)(k, 0, column[parked(k % (RADIX / HEIGHT) * HEIGHT + k / (RADIX / HEIGHT))]);
        }
    }
}
