// New: one launch for a whole batch of products, so that small ones fill the GPU together. Each block moves its
// pointers to its own matrices and carries on as before. With a `b_stride` of zero, all of them share one B.

#include "variant.cuh"

extern "C" __global__ void __launch_bounds__(Loop::THREADS, 1)
    strided(const float* a, const float* b, float* c, int m, int n, int k, size_t b_stride) {
    const Place place(blockIdx.x, m, n);
    const size_t matrix = place.matrix;
    Loop::run_tile(a + matrix * m * k, b + matrix * b_stride, c + matrix * m * n, m, n, k, place.row0, place.col0,
                   Plain{});
}
