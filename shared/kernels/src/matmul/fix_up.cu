// Adds up the pieces of each shared tile, always in the same order, and finishes it.
//
// Launch: blocks of 256 threads; blockIdx.y counts shared tiles. threadIdx.x and blockIdx.x count runs of four columns.
// Where there are many pieces and few runs, blockDim.y threads share a run, each taking every blockDim.y-th piece.

#include "epilogue.cuh"

constexpr int THREADS = 256;

__device__ __forceinline__ void add(float (&sums)[4], float4 more) {
    sums[0] += more.x, sums[1] += more.y, sums[2] += more.z, sums[3] += more.w;
}

extern "C" __global__ void __launch_bounds__(THREADS) fix_up(Schedule schedule, Epilogue epilogue) {
    __shared__ float4 of_thread[THREADS];
    const unsigned tile = blockIdx.y;
    const Piece piece = schedule.tile(schedule.whole + tile);
    const int place = (blockIdx.x * blockDim.x + threadIdx.x) * 4, y = place / schedule.cols, x = place % schedule.cols;
    const bool is_inside = y < schedule.rows && piece.row0 + y < epilogue.m && piece.col0 + x < epilogue.n;
    const unsigned first = schedule.sharer_of(tile * schedule.steps);
    const unsigned last = schedule.sharer_of((tile + 1) * schedule.steps - 1);
    wait_for_last_kernel();
    allow_next_kernel();

    float sums[4] = {};
    constexpr int AT_ONCE = 8;
    for (unsigned start = first + threadIdx.y; is_inside && start <= last; start += AT_ONCE * blockDim.y) {
        float4 pieces[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            const unsigned sharer = start + i * blockDim.y;
            pieces[i] = sharer <= last ? *reinterpret_cast<float4*>(schedule.parking(sharer, tile) + place) : float4{};
        }
        for (int i = 0; i < AT_ONCE; i++) add(sums, pieces[i]);
    }
    if (blockDim.y > 1) {
        of_thread[threadIdx.y * blockDim.x + threadIdx.x] = {sums[0], sums[1], sums[2], sums[3]};
        __syncthreads();  // Every thread has added its pieces.
        if (threadIdx.y > 0) return;
        for (int other = 1; other < blockDim.y; other++) add(sums, of_thread[other * blockDim.x + threadIdx.x]);
    }

    epilogue.scale = 1;  // The pieces were scaled when they were parked.
    if (is_inside) epilogue.finish<4>(schedule, piece, sums, [&](int) { return int2{x, y}; });
}
