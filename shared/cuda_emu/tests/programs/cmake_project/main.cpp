#include <cuda_runtime.h>

void launch_count(int* total, bool racy);

int main(int count, char**) {
    bool racy = count > 1;
    int* total;
    cudaMallocManaged(&total, sizeof(int));
    *total = 0;
    launch_count(total, racy);
    cudaDeviceSynchronize();
    return racy || *total == 64 ? 0 : 1;
}
