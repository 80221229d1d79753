// Sums and maxima over a warp or a block. Every thread of the warp or block must make the call, and all get the result.
// Blocks may have any shape, but must consist of whole warps.
#pragma once

constexpr int WARP_SIZE = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

// Each step swaps values between lanes half as far apart as the last, so after five every lane has seen all 32.
template <class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine) {
#pragma unroll
    for (int distance = WARP_SIZE / 2; distance > 0; distance /= 2) {
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    }
    return value;
}

template <class T, class Combine>
__device__ __forceinline__ T block_reduce(T value, Combine combine) {
    __shared__ T of_warp[WARP_SIZE];
    const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const int lane = thread % WARP_SIZE;
    const int warps = blockDim.x * blockDim.y * blockDim.z / WARP_SIZE;

    value = warp_reduce(value, combine);
    if (lane == 0) of_warp[thread / WARP_SIZE] = value;
    __syncthreads();  // Every warp has written its result.
    if (lane < warps) value = of_warp[lane];
    __syncthreads();  // Every warp has read them, so a second call may overwrite them.

    // Lanes past the last warp hold nothing of use. Leaving them out spares `combine` a neutral element.
#pragma unroll
    for (int distance = WARP_SIZE / 2; distance > 0; distance /= 2) {
        const T other = __shfl_down_sync(ALL_LANES, value, distance);
        if (lane + distance < warps) value = combine(value, other);
    }
    return __shfl_sync(ALL_LANES, value, 0);
}

template <class T>
__device__ __forceinline__ T warp_sum(T value) {
    return warp_reduce(value, [](T x, T y) { return x + y; });
}

template <class T>
__device__ __forceinline__ T block_sum(T value) {
    return block_reduce(value, [](T x, T y) { return x + y; });
}

// Like fmaxf, the maxima pass over a NaN.
template <class T>
__device__ __forceinline__ T warp_max(T value) {
    return warp_reduce(value, [](T x, T y) { return max(x, y); });
}

template <class T>
__device__ __forceinline__ T block_max(T value) {
    return block_reduce(value, [](T x, T y) { return max(x, y); });
}
