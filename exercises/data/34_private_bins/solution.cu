__global__ void histogram(const unsigned char* x, unsigned* bins, int n) {
    __shared__ unsigned own[256];
    int t = threadIdx.x;
    own[t] = 0;
    __syncthreads();
    for (int i = blockIdx.x * 256 + t; i < n; i += gridDim.x * 256) atomicAdd(&own[x[i]], 1);
    __syncthreads();
    atomicAdd(&bins[t], own[t]);
}

extern "C" void solve(const unsigned char* x, unsigned* bins, int n) {
    cudaMemset(bins, 0, 256 * sizeof(unsigned));
    histogram<<<(n + 8191) / 8192, 256>>>(x, bins, n);
}
