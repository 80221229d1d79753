// Adds the slices' copies of an array of `size` elements, always in the same order. A small layer has a thousand slices
// of a few weights, so several threads may share each sum.
//
// Launch: blocks of 256 threads, with the elements along x and the shares along y.

extern "C" __global__ void add_slices(const float* copies, float* total, size_t size, size_t slices) {
    __shared__ float shares[256];
    const size_t element = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    float sum = 0.0f;
    if (element < size) {
#pragma unroll 4
        for (int slice = threadIdx.y; slice < slices; slice += blockDim.y) sum += copies[slice * size + element];
    }
    shares[threadIdx.y * blockDim.x + threadIdx.x] = sum;
    __syncthreads();  // Every share is there to be added.
    if (threadIdx.y > 0 || element >= size) return;
    for (int share = 1; share < blockDim.y; share++) sum += shares[share * blockDim.x + threadIdx.x];
    total[element] = sum;
}
