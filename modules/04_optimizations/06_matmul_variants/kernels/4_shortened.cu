// New: A is lower triangular, so a tile's rows hold only zeros to the right of its last one, and its loop can stop
// there. That halves the work.

#include "variant.cuh"

struct UpToDiagonal : Plain {
    int end;
    __device__ int depth(int) const { return end; }
};

extern "C" __global__ void __launch_bounds__(Loop::THREADS, 1)
    shortened(const float* a, const float* b, float* c, int m, int n, int k) {
    // The lowest tiles take longest, so they start first, and the short ones fill the gaps at the end.
    const Place place(gridDim.x - 1 - blockIdx.x, m, n);
    Loop::run_tile(a, b, c, m, n, k, place.row0, place.col0, UpToDiagonal{{}, min(k, place.row0 + TILE_ROWS)});
}
