// All the arithmetic of a ring all-reduce: a rank adds the chunk that has arrived to its own.
//
// Launch: a thread for each element.

extern "C" __global__ void add_chunk(float* own, const float* arrived, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) own[i] += arrived[i];
}
