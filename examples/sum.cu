// Adds up 256 ones, with a bug that a GPU does not report. Run it with: cuda_emu -- examples/sum.cu
#include <cstdio>

__global__ void sum(const float* x, float* total) {
    __shared__ float partial[256];
    int t = threadIdx.x;
    partial[t] = x[t];
    __syncthreads();
    for (int half = 128; half > 0; half /= 2) {
        if (t < half) partial[t] += partial[t + half];
    }
    if (t == 0) *total = partial[0];
}

int main() {
    float* x;
    cudaMallocManaged(&x, 257 * sizeof(float));
    for (int i = 0; i < 256; i++) x[i] = 1;
    sum<<<1, 256>>>(x, x + 256);
    cudaDeviceSynchronize();
    printf("%g\n", x[256]);
}
