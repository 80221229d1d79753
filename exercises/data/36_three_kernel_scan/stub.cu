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

// Your three kernels.

extern "C" void solve(const unsigned* x, unsigned* y, int n) {
    // Launch them.
}
