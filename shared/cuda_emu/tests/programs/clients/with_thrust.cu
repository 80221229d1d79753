// Libraries that come as headers: Thrust sorts and sums what cuRAND's device API draws.
#include <cuda_profiler_api.h>
#include <curand_kernel.h>
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <cstdio>

__global__ void draw(float* x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    curandStatePhilox4_32_10_t state;
    curand_init(7, i, 0, &state);
    x[i] = curand_uniform(&state);
}

int main() {
    thrust::device_vector<float> x(512);
    draw<<<4, 128>>>(x.data().get());
    thrust::sort(x.begin(), x.end());
    float mean = thrust::reduce(x.begin(), x.end()) / x.size();
    printf("sorted %d, mean %.1f\n", thrust::is_sorted(x.begin(), x.end()), mean);
}
