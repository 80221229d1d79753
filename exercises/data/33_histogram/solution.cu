__global__ void histogram(const unsigned char* x, unsigned* bins, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&bins[x[i]], 1);
}

extern "C" void solve(const unsigned char* x, unsigned* bins, int n) {
    cudaMemset(bins, 0, 256 * sizeof(unsigned));
    histogram<<<(n + 255) / 256, 256>>>(x, bins, n);
}
