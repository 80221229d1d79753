// Every thread of a block of 1024 gives a value, and gets the sum of the values up to its own.
__device__ unsigned block_scan(unsigned value) {
    __shared__ unsigned sums[1024];
    int t = threadIdx.x;
    for (int reach = 1; reach < 1024; reach *= 2) {
        sums[t] = value;
        __syncthreads();
        if (t >= reach) value += sums[t - reach];
        __syncthreads();  // All have read before any writes again.
    }
    return value;
}

__global__ void scan_pieces(const unsigned* x, unsigned* y, unsigned* totals, int n) {
    int i = blockIdx.x * 1024 + threadIdx.x;
    unsigned sum = block_scan(i < n ? x[i] : 0);
    if (i < n) y[i] = sum;
    if (threadIdx.x == 1023) totals[blockIdx.x] = sum;
}

__global__ void scan_totals(unsigned* totals, int count) {
    int i = threadIdx.x;
    unsigned sum = block_scan(i < count ? totals[i] : 0);
    if (i < count) totals[i] = sum;
}

__global__ void add_totals(unsigned* y, const unsigned* totals, int n) {
    int i = blockIdx.x * 1024 + threadIdx.x;
    if (blockIdx.x > 0 && i < n) y[i] += totals[blockIdx.x - 1];
}

extern "C" void solve(const unsigned* x, unsigned* y, int n) {
    int blocks = (n + 1023) / 1024;
    unsigned* totals;
    cudaMalloc(&totals, blocks * sizeof(unsigned));
    scan_pieces<<<blocks, 1024>>>(x, y, totals, n);
    scan_totals<<<1, 1024>>>(totals, blocks);
    add_totals<<<blocks, 1024>>>(y, totals, n);
    cudaFree(totals);
}
