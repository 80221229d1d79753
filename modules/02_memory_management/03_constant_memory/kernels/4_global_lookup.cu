// Each thread looks its own key up in a table of 256 floats. The table stays in the L1 cache, which serves many
// different addresses at once.
extern "C" __global__ void global_lookup(const unsigned char* keys, float* y, size_t n, const float* table) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned key = keys[i];
    y[i] = table[key];
}
