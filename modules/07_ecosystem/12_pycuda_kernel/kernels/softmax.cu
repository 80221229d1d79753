// The softmax of each row. It includes nothing, so that any driver can compile it.
//
// Launch: a block of THREADS threads for each row.

constexpr int THREADS = 256;

// Every thread gets the result of them all.
template <class Combine>
__device__ float across_block(float own, Combine combine) {
    __shared__ float of_warp[THREADS / 32];
    for (int distance = 16; distance > 0; distance /= 2) own = combine(own, __shfl_xor_sync(~0u, own, distance));
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = own;
    __syncthreads();  // Every warp's result is there. Each use of the template has an array of its own.
    own = of_warp[0];
    for (int warp = 1; warp < THREADS / 32; warp++) own = combine(own, of_warp[warp]);
    return own;
}

extern "C" __global__ void softmax(const float* x, float* y, int columns) {
    x += size_t(blockIdx.x) * columns, y += size_t(blockIdx.x) * columns;
    float largest = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < columns; i += THREADS) largest = fmaxf(largest, x[i]);
    largest = across_block(largest, [](float a, float b) { return fmaxf(a, b); });
    for (int i = threadIdx.x; i < columns; i += THREADS) sum += expf(x[i] - largest);
    const float share = 1 / across_block(sum, [](float a, float b) { return a + b; });
    for (int i = threadIdx.x; i < columns; i += THREADS) y[i] = expf(x[i] - largest) * share;
}
