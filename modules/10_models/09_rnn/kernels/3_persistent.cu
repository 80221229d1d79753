// All the steps in one launch. Each step multiplies by the same matrix, so the blocks load it once and keep it in
// registers. A block has room for the weights of UNITS units. A team of blocks holds the whole matrix, and takes a pair
// of sequences from their first step to their last. Teams never wait for each other.
//
// After each step, a team's blocks need each other's results. A barrier would cost several trips to L2: write, fence,
// count, poll, read. Here the data is its own flag. The host fills the array with a NaN that no arithmetic gives, and
// a reader polls until it sees something else. Nothing more is read on the strength of it, so no fence is needed.
//
// Launch: cooperative, since blocks wait for each other. A row of blocks of THREADS for each team. Compiled for HIDDEN.

#include "cell.cuh"
#include "warp.cuh"

constexpr int THREADS = 256, PAIR = 2;
constexpr unsigned UNWRITTEN = 0xffffffff;

// Relaxed accesses go to L2, and may meet each other without that being a race.
__device__ float poll(const float* at) {
    float value;
    asm volatile("ld.relaxed.gpu.global.f32 %0, [%1];" : "=f"(value) : "l"(at) : "memory");
    return value;
}

__device__ void publish(float* at, float value) {
    asm volatile("st.relaxed.gpu.global.f32 [%0], %1;" : : "l"(at), "f"(value) : "memory");
}

// A thread's part of a matrix. LANES neighbours share OUTPUTS rows, and take turns at four of the INPUTS columns each.
template <int OUTPUTS, int INPUTS, int LANES>
struct Tile {
    static constexpr int TURNS = (INPUTS + 4 * LANES - 1) / (4 * LANES), PADDED = TURNS * 4 * LANES;
    float weights[OUTPUTS][TURNS * 4];

    template <class Weight>
    __device__ Tile(Weight weight) {
#pragma unroll
        for (int i = 0; i < OUTPUTS * TURNS * 4; i++) {
            const int output = i / (TURNS * 4), k = i % (TURNS * 4);
            const int input = (k / 4 * LANES + threadIdx.x % LANES) * 4 + k % 4;
            weights[output][k] = input < INPUTS ? weight(output, input) : 0;
        }
    }

    // Copies `count` rows to shared memory, with zeros after each. If `waits`, other blocks may not have written them
    // yet.
    __device__ static void receive(const float* rows, int count, bool waits, float* shared) {
        constexpr int EACH = (PAIR * PADDED + THREADS - 1) / THREADS;
        float values[EACH];
        for (bool is_missing = true; is_missing;) {
            is_missing = false;
#pragma unroll
            for (int k = 0; k < EACH; k++) {
                const int row = (k * THREADS + threadIdx.x) / PADDED, column = (k * THREADS + threadIdx.x) % PADDED;
                values[k] = row < count && column < INPUTS ? poll(rows + row * INPUTS + column) : 0;
                is_missing |= waits && __float_as_uint(values[k]) == UNWRITTEN;
            }
        }
        __syncthreads();  // The last step's rows have been used.
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            if (k * THREADS + threadIdx.x < PAIR * PADDED) shared[k * THREADS + threadIdx.x] = values[k];
        }
        __syncthreads();  // These are complete.
    }

    // Multiplies `count` rows by the matrix. All LANES neighbours get their outputs' sums.
    __device__ void multiply(const float* rows, int count, bool waits, float (&sums)[PAIR * OUTPUTS]) const {
        __shared__ float4 shared[PAIR * PADDED / 4];
        receive(rows, count, waits, &shared->x);
#pragma unroll
        for (int i = 0; i < PAIR * OUTPUTS; i++) {
            sums[i] = 0;
#pragma unroll
            for (int turn = 0; turn < TURNS; turn++) {
                const float4 x = shared[(i / OUTPUTS * TURNS + turn) * LANES + threadIdx.x % LANES];
                const float* w = &weights[i % OUTPUTS][4 * turn];
                sums[i] = fmaf(w[3], x.w, fmaf(w[2], x.z, fmaf(w[1], x.y, fmaf(w[0], x.x, sums[i]))));
            }
        }
#pragma unroll
        for (int distance = LANES / 2; distance > 0; distance /= 2) {
#pragma unroll
            for (float& sum : sums) sum += __shfl_xor_sync(ALL_LANES, sum, distance);
        }
    }
};

// `gates` holds the inputs' share of each sum, and gets the activated gates. `y` is filled with UNWRITTEN.
extern "C" __global__ void __launch_bounds__(THREADS)
    persistent(const float* matrix, const float* first_h, const float* first_c, float* gates, float* cells, float* y,
               int steps, int batch) {
    // Neighbours share a unit's four gates. The first two of them each keep its memory for one sequence.
    constexpr int LANES = THREADS / UNITS;
    const int unit = blockIdx.x * UNITS + threadIdx.x / LANES, member = threadIdx.x % LANES;
    const Tile<4, HIDDEN, LANES> tile(
        [&](int gate, int input) { return unit < HIDDEN ? matrix[(gate * HIDDEN + unit) * HIDDEN + input] : 0; });

    for (int first = blockIdx.y * PAIR; first < batch; first += gridDim.y * PAIR) {
        const int count = min(batch - first, PAIR);
        const bool is_keeper = member < count && unit < HIDDEN;
        float c = is_keeper ? first_c[(first + member) * HIDDEN + unit] : 0;
        for (int step = 0; step < steps; step++) {
            const int row = step * batch + first + member;
            // Asked for now, this arrives while the team waits.
            const Gates given = is_keeper ? load_gates(gates + row * 4 * HIDDEN + unit, HIDDEN) : Gates{};
            float sums[PAIR * 4];
            const float* h = step > 0 ? y + (step - 1) * batch * HIDDEN : first_h;
            tile.multiply(h + first * HIDDEN, count, step > 0, sums);
            if (!is_keeper) continue;

            const auto sum = [&](int gate) { return member ? sums[4 + gate] : sums[gate]; };
            const Gates own = activate(
                {given.input + sum(0), given.forget + sum(1), given.candidate + sum(2), given.output + sum(3)});
            publish(y + row * HIDDEN + unit, advance(own, c));
            cells[row * HIDDEN + unit] = c;
            store_gates(gates + row * 4 * HIDDEN + unit, HIDDEN, own);
        }
    }
}

// The same from the last step to the first, with the matrix transposed. `dgates` is filled with UNWRITTEN.
extern "C" __global__ void __launch_bounds__(THREADS)
    persistent_back(const float* matrix, const float* first_c, const float* gates, const float* cells, const float* dy,
                    float* dgates, float* dfirst_c, int steps, int batch) {
    // A warp shares a few units, and its first lanes each keep one of them for one sequence.
    constexpr int OUTPUTS = UNITS * WARP_SIZE / THREADS;
    const int lane = threadIdx.x % WARP_SIZE, first_unit = blockIdx.x * UNITS + threadIdx.x / WARP_SIZE * OUTPUTS;
    const int unit = first_unit + lane % OUTPUTS, member = lane / OUTPUTS;
    const Tile<OUTPUTS, 4 * HIDDEN, WARP_SIZE> tile([&](int output, int gate) {
        return first_unit + output < HIDDEN ? matrix[gate * HIDDEN + first_unit + output] : 0;
    });

    for (int first = blockIdx.y * PAIR; first < batch; first += gridDim.y * PAIR) {
        const int count = min(batch - first, PAIR), place = (first + member) * HIDDEN + unit;
        const bool is_keeper = member < count && unit < HIDDEN;
        float dc = 0;
        for (int step = steps - 1; step >= 0; step--) {
            const int at = step * batch * HIDDEN + place,
                      first_gate = (step * batch + first + member) * 4 * HIDDEN + unit;
            Gates own{};
            float c_before = 0, c = 0, dh = 0;
            if (is_keeper) {
                own = load_gates(gates + first_gate, HIDDEN);
                c_before = step > 0 ? cells[at - batch * HIDDEN] : first_c[place], c = cells[at], dh = dy[at];
            }
            if (step + 1 < steps) {
                float sums[PAIR * OUTPUTS];
                tile.multiply(dgates + ((step + 1) * batch + first) * 4 * HIDDEN, count, true, sums);
#pragma unroll
                for (int i = 0; i < PAIR * OUTPUTS; i++) dh += i == lane ? sums[i] : 0;
            }
            if (!is_keeper) continue;

            const auto [input, forget, candidate, output] = go_back(own, c_before, c, dh, dc);
            publish(dgates + first_gate, input), publish(dgates + first_gate + HIDDEN, forget);
            publish(dgates + first_gate + 2 * HIDDEN, candidate), publish(dgates + first_gate + 3 * HIDDEN, output);
        }
        if (is_keeper) dfirst_c[place] = dc;
    }
}
