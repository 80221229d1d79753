// Times a launch as the lessons do: between two events, with a cold L2 cache, and the median of several.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <vector>

inline void check(cudaError_t status) {
    if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status)), exit(1);
}

template <class T>
T* zeros(size_t count) {
    T* array;
    check(cudaMalloc(&array, count * sizeof(T)));
    check(cudaMemset(array, 0, count * sizeof(T)));
    return array;
}

// Reading leaves nothing in L2 that has yet to be written back.
__global__ void evict(uint4* junk) {
    const uint4 value = junk[blockIdx.x * blockDim.x + threadIdx.x];
    if (value.x | value.y | value.z | value.w) junk->x = 0;
}

template <class Launch>
double nanoseconds(Launch launch) {
    constexpr int JUNK = 1 << 24, RUNS = 11;
    static uint4* const junk = zeros<uint4>(JUNK);
    cudaEvent_t start, stop;
    check(cudaEventCreate(&start)), check(cudaEventCreate(&stop));
    float ms[RUNS];
    for (float& time : ms) {
        evict<<<JUNK / 256, 256>>>(junk);
        cudaEventRecord(start), launch(), cudaEventRecord(stop);
        check(cudaDeviceSynchronize()), check(cudaGetLastError()), check(cudaEventElapsedTime(&time, start, stop));
    }
    std::sort(ms, ms + RUNS);
    return ms[RUNS / 2] * 1e6;
}
