// One step of a long chain: each element is mixed with its right-hand neighbour, round a ring. A step needs all of the
// step before, so each is a launch of its own, and each is over in about a microsecond.
//
// Launch: blocks of 256 threads, one thread for each element.

extern "C" __global__ void mix(const unsigned* from, unsigned* to, size_t n, unsigned step) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) to[i] = 2 * from[i] + from[i + 1 < n ? i + 1 : 0] + step;
}
