// Adds the slices' copies of an array of `size` elements, always in the same order. A small layer has a thousand slices
// of a few weights, so several threads may share each sum.
//
// Launch: blocks of 256 threads, with the elements along x and the shares along y.

extern "C" __global__ void add_slices(const float* copies, float* total, size_t size, size_t slices) {
    __shared__ float shares[256];
    const size_t element = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    float sum = 0.0f;
    // A batch of loads is in flight at once. A plain loop would wait for each before it started the next.
    constexpr int BATCH = 8;
    for (int first = threadIdx.y; first < slices && element < size; first += BATCH * blockDim.y) {
        float terms[BATCH];
        for (int i = 0, slice = first; i < BATCH; i++, slice += blockDim.y) {
            terms[i] = slice < slices ? copies[slice * size + element] : 0.0f;
        }
        for (const float term : terms) sum += term;
    }
    shares[threadIdx.y * blockDim.x + threadIdx.x] = sum;
    __syncthreads();  // Every share is there to be added.
    if (threadIdx.y > 0 || element >= size) return;
    for (int share = 1; share < blockDim.y; share++) sum += shares[share * blockDim.x + threadIdx.x];
    total[element] = sum;
}
