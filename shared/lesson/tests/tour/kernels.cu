// Small kernels for the tour, each run as one block of one warp.

extern "C" __global__ void scale(int* x, unsigned n) {
    for (unsigned i = threadIdx.x; i < n; i += 32) x[i] *= FACTOR;
}

extern "C" __global__ void split(const float* x, double* twice, int* sign, unsigned n) {
    for (unsigned i = threadIdx.x; i < n; i += 32) {
        twice[i] = 2.0 * x[i];
        if (x[i] >= 0 || FACTOR > 0) sign[i] = x[i] < 0 ? -1 : 1;
    }
}

extern "C" __global__ void refuse(int*, unsigned) { __trap(); }

extern "C" __global__ void greet() {
    if (threadIdx.x == 7) printf("lane %u says \"hello\"\n", threadIdx.x);
}
