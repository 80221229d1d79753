// The same from constant memory, which serves one address at a time. A warp whose lanes have 30 different keys reads
// 30 times.
__constant__ float table[256];

extern "C" __global__ void constant_lookup(const unsigned char* keys, float* y, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned key = keys[i];
    y[i] = table[key];
}
