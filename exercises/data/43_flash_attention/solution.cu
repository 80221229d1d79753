__global__ void attention(const float* q, const float* k, const float* v, float* out, int n) {
    __shared__ float keys[32 * 32], values[32 * 32];
    int t = threadIdx.x, row = blockIdx.x * 64 + t;
    float query[32], sums[32] = {}, largest = -INFINITY, total = 0;
    for (int d = 0; d < 32; ++d) query[d] = row < n ? q[row * 32 + d] : 0;

    for (int start = 0; start < n; start += 32) {
        int count = min(32, n - start);
        for (int i = t; i < count * 32; i += 64) {
            keys[i] = k[start * 32 + i];
            values[i] = v[start * 32 + i];
        }
        __syncthreads();
        for (int j = 0; j < count; ++j) {
            float score = 0;
            for (int d = 0; d < 32; ++d) score += query[d] * keys[j * 32 + d];
            score *= rsqrtf(32);
            float grown = fmaxf(largest, score), shrink = expf(largest - grown), weight = expf(score - grown);
            total = total * shrink + weight;
            for (int d = 0; d < 32; ++d) sums[d] = sums[d] * shrink + weight * values[j * 32 + d];
            largest = grown;
        }
        __syncthreads();
    }
    if (row >= n) return;
    for (int d = 0; d < 32; ++d) out[row * 32 + d] = sums[d] / total;
}

extern "C" void solve(const float* q, const float* k, const float* v, float* out, int n) {
    attention<<<(n + 63) / 64, 64>>>(q, k, v, out, n);
}
