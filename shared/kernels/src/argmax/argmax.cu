// The column of each row's largest element. Of equal ones it takes the first, and NaN counts as the largest of all.
//
// A value and its column become one 64-bit key, whose order is just that. Integer maxima come out the same in any
// order, so the blocks that share a long row can meet through an atomic, and the result still repeats exactly.
//
// Launch: blocks of THREADS threads, in teams of 2^team_bits: part of a warp, a warp or the whole block. The grid has a
// team for each row along x. If the team is a block, several along y may share the row; each row then needs a Meeting.

#include "floats.cuh"
#include "pitch.cuh"
#include "warp.cuh"

constexpr int PACK = Pack<Float>::SIZE;
using Key = unsigned long long;

// It is zero before a launch, and after.
struct Meeting {
    Key largest;
    unsigned arrived;
};

// The largest of a thread's elements, which it meets from left to right. If all are -inf, the row's answer is 0.
struct Best {
    float value = __int_as_float(0xff800000);
    int column = 0;

    __device__ __forceinline__ void see(float x, int at) {
        if (!(x <= value) && value == value) value = x, column = at;
    }

    __device__ Key key() const {
        const unsigned bits = __float_as_uint(value == 0 ? 0.0f : value);  // -0 ties with 0.
        const unsigned rank = value != value ? ~0u : bits >> 31 ? ~bits : bits | 1u << 31;
        return Key(rank) << 32 | ~unsigned(column);
    }
};

// Takes packs `first`, `first + stride` and so on, with BATCH loads in flight at once.
template <int BATCH>
__device__ __forceinline__ void see_packs(Best& best, const Float* row, int first, int stride, int end) {
#pragma unroll 1
    for (; first + (BATCH - 1) * stride < end; first += BATCH * stride) {
        float values[BATCH][PACK];
        for (int i = 0; i < BATCH; i++) load_pack(values[i], row + first + i * stride);
        for (int i = 0; i < BATCH; i++) {
            for (int k = 0; k < PACK; k++) best.see(values[i][k], first + i * stride + k);
        }
    }
    if constexpr (BATCH > 1) see_packs<BATCH / 2>(best, row, first, stride, end);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    argmax(Matrix<const Float> x, int* columns, size_t rows, int cols, int team_bits, Meeting* meetings) {
    const size_t index = (size_t(blockIdx.x) * THREADS + threadIdx.x) >> team_bits;
    const int team = 1 << team_bits, sharers = team * gridDim.y, sharer = blockIdx.y * team + threadIdx.x % team;

    Best best;
    if (index < rows) {
        // The elements before the first aligned pack, and those after the last, are read singly.
        const Float* row = start_of_row(x, index, cols);
        const int head = min(cols, int(-(size_t(row) / sizeof(Float)) % PACK)), tail = cols - (cols - head) % PACK;
        for (int column = sharer; column < head; column += sharers) best.see(to_float(row[column]), column);
        see_packs<LOADS>(best, row, head + sharer * PACK, sharers * PACK, tail);
        for (int column = tail + sharer; column < cols; column += sharers) best.see(to_float(row[column]), column);
    }

    Key key = best.key();
    if (team == THREADS) {
        key = block_max(key);
    } else {
        for (int distance = team / 2; distance > 0; distance /= 2) {
            key = max(key, __shfl_xor_sync(ALL_LANES, key, distance));
        }
    }
    if (index >= rows || threadIdx.x % team != 0) return;

    if (gridDim.y > 1) {
        Meeting& meeting = meetings[index];
        atomicMax(&meeting.largest, key);
        __threadfence();  // The key is in before this block counts as arrived.
        // The count wraps round to zero with the last block, which alone goes on.
        if (atomicInc(&meeting.arrived, gridDim.y - 1) != gridDim.y - 1) return;
        __threadfence();
        key = atomicExch(&meeting.largest, 0);
    }
    columns[index] = ~unsigned(key);
}
