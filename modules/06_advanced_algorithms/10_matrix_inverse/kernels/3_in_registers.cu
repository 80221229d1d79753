// New: each lane keeps a row in registers, and the pivot's row is passed round by shuffles. There is no shared memory
// and no barrier, and a warp inverts several matrices at once if they are small.
//
// It works on the transpose, whose inverse is the inverse's transpose. A lane's "row" is then a column in memory, so
// the lanes' loads and stores are side by side.
//
// Launch: LANES threads for each matrix, in blocks of whole warps. N may be up to 32.

#include "pivot.cuh"

constexpr int LANES = N <= 1 ? 1 : N <= 2 ? 2 : N <= 4 ? 4 : N <= 8 ? 8 : N <= 16 ? 16 : 32;

// The candidate lane with the largest magnitude. The lane's number replaces the last bits, which hardly matter.
__device__ __forceinline__ int find_pivot_lane(float value, bool is_candidate, int lane) {
    unsigned best = is_candidate ? 0x80000000 | (magnitude_bits(value) & ~(LANES - 1)) | lane : 0;
#pragma unroll
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        best = max(best, __shfl_xor_sync(ALL_LANES, best, distance));
    }
    return best % LANES;
}

extern "C" __global__ void in_registers(const float* __restrict__ a, float* __restrict__ inverse, int* singular,
                                        size_t batch) {
    const size_t matrix = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) / LANES;
    const int lane = threadIdx.x % LANES;
    // Lanes without a row stay, because the shuffles need the whole warp.
    const bool has_row = matrix < batch && lane < N;

    // Registers cannot be indexed at run time, so every loop is unrolled.
    float row[N];
#pragma unroll
    for (int j = 0; j < N; j++) row[j] = has_row ? a[(matrix * N + j) * N + lane] : 0.0f;

    int pivot_row[N], my_step = -1;
    float my_scale = 0.0f;
    bool is_singular = false;
#pragma unroll
    for (int k = 0; k < N; k++) {
        pivot_row[k] = find_pivot_lane(row[k], lane < N && my_step < 0, lane);
        const float pivot = __shfl_sync(ALL_LANES, row[k], pivot_row[k], LANES), scale = 1.0f / pivot;
        is_singular |= !is_usable(pivot);

        // The pivot's row is divided only at the end. Until then its factor of 0 lets it run the same code as the rest.
        const bool is_mine = lane == pivot_row[k];
        if (is_mine) my_step = k, my_scale = scale;
        const float factor = is_mine ? 0.0f : row[k] * scale;
#pragma unroll
        for (int j = 0; j < N; j++) {
            if (j != k) row[j] -= factor * __shfl_sync(ALL_LANES, row[j], pivot_row[k], LANES);
        }
        row[k] = is_mine ? 1.0f : -factor;
    }

    if (!has_row) return;
    if (is_singular) my_scale = not_a_number();
#pragma unroll
    for (int j = 0; j < N; j++) inverse[(matrix * N + pivot_row[j]) * N + my_step] = row[j] * my_scale;
    if (lane == 0) singular[matrix] = is_singular;
}
