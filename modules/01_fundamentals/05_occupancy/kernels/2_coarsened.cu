// Thread coarsening: each thread takes PER_THREAD elements, in blocks of THREADS. The host defines both numbers.
extern "C" __global__ void coarsened(const float* x, float* y, size_t n) {
    // A thread's elements lie a block's width apart, so that in each load a warp still reads 32 neighbours.
    size_t first = size_t(blockIdx.x) * THREADS * PER_THREAD + threadIdx.x;

    if (first + (PER_THREAD - 1) * THREADS >= n) {
        // The array ends within this thread's share.
        for (size_t i = first; i < n; i += THREADS) y[i] = 2 * x[i] + 1;
        return;
    }

    // A thread does not wait at a load, but at the first use of its value. So all the loads come first, and travel
    // together. The price is a register for each.
    float values[PER_THREAD];
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k) values[k] = x[first + k * THREADS];
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k) y[first + k * THREADS] = 2 * values[k] + 1;
}
