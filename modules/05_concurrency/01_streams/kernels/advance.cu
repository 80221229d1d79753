// Moves each of n random-number generators `rounds` steps on. It is here to keep the GPU busy for as long as we like,
// with a result that can be checked exactly.
//
// Launch: blocks of 256 threads, one thread for each element.

extern "C" __global__ void advance(unsigned* states, size_t n, size_t rounds, unsigned multiplier, unsigned increment) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;

    unsigned state = states[i];
#pragma unroll 16
    for (size_t round = 0; round < rounds; round++) state = state * multiplier + increment;
    states[i] = state;
}
