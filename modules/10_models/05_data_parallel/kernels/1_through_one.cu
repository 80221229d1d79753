// Rank 0 does it all: it reads every rank's array, and writes the sums back to each. That is a parameter server. On one
// GPU nothing is faster, but between GPUs all of the traffic crosses rank 0's link.
//
// Launch: a thread for each element of one rank.

extern "C" __global__ void through_one(float* arrays, int ranks, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = arrays[i];
    for (size_t rank = 1; rank < ranks; ++rank) sum += arrays[rank * n + i];
    for (size_t rank = 0; rank < ranks; ++rank) arrays[rank * n + i] = sum;
}
