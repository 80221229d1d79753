__global__ void maximum(const float* x, float* out, int n) {
    __shared__ float partial[256];
    int t = threadIdx.x;
    float own = -INFINITY;
    for (int i = blockIdx.x * 256 + t; i < n; i += gridDim.x * 256) own = fmaxf(own, x[i]);
    partial[t] = own;
    __syncthreads();
    for (int half = 128; half > 0; half /= 2) {
        if (t < half) partial[t] = fmaxf(partial[t], partial[t + half]);
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = partial[0];
}

extern "C" void solve(const float* x, float* largest, int n) {
    int blocks = (n + 4095) / 4096;
    float* of_block;
    cudaMalloc(&of_block, blocks * sizeof(float));
    maximum<<<blocks, 256>>>(x, of_block, n);
    maximum<<<1, 256>>>(of_block, largest, blocks);
    cudaFree(of_block);
}
