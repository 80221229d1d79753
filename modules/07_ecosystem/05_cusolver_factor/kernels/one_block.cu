// Cholesky's A = L L^T, in place in the lower triangle of a column-major matrix, with cuSOLVER's `info`: 0, or the
// order of the first leading minor that is not positive definite.
//
// Each column needs the one before, and one block can wait for that with a barrier. It leaves the rest of the GPU idle,
// which is the reason to call a library.
//
// Launch: one block of 32 x 32 threads.

extern "C" __global__ void __launch_bounds__(1024) one_block(float* a, int n, int* info) {
    const int thread = threadIdx.y * blockDim.x + threadIdx.x;
    for (int k = 0; k < n; k++) {
        float* column = a + size_t(k) * n;
        const float pivot = column[k];
        if (!(pivot > 0.0f)) {
            if (thread == 0) *info = k + 1;
            return;
        }
        __syncthreads();  // Everyone has the pivot before it is overwritten.

        for (int i = k + thread; i < n; i += blockDim.x * blockDim.y) column[i] /= sqrtf(pivot);
        __syncthreads();  // The column of L is complete.

        for (int j = k + 1 + threadIdx.y; j < n; j += blockDim.y) {
            for (int i = j + threadIdx.x; i < n; i += blockDim.x) a[size_t(j) * n + i] -= column[i] * column[j];
        }
        __syncthreads();  // The next pivot is final.
    }
    if (thread == 0) *info = 0;
}
