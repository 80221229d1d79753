// Shares an array of bytes out among all the threads of a grid, 16 to a load.
#pragma once

template <class Visit>
__device__ __forceinline__ void for_bytes_of(uint4 chunk, Visit visit) {
    const unsigned words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
#pragma unroll
    for (int byte = 0; byte < 16; byte++) visit(words[byte / 4] >> (byte % 4 * 8) & 0xff);
}

// Calls `visit` with each of this thread's bytes. `x` must start at a multiple of 16 bytes.
template <class Visit>
__device__ __forceinline__ void for_my_bytes(const unsigned char* x, size_t n, Visit visit) {
    constexpr int LOADS = 2;
    const size_t thread = size_t(blockIdx.x) * blockDim.x + threadIdx.x, threads = size_t(gridDim.x) * blockDim.x;
    const uint4* chunks = reinterpret_cast<const uint4*>(x);
    const size_t chunk_count = n / 16;

    // Several loads start before the first is used, so that their waits overlap.
    size_t i = thread;
    for (; i + (LOADS - 1) * threads < chunk_count; i += LOADS * threads) {
        uint4 loaded[LOADS];
#pragma unroll
        for (int load = 0; load < LOADS; load++) loaded[load] = chunks[i + load * threads];
#pragma unroll
        for (int load = 0; load < LOADS; load++) for_bytes_of(loaded[load], visit);
    }
    // What is left: fewer than LOADS chunks for each thread, and then fewer than 16 bytes in all.
    for (; i < chunk_count; i += threads) for_bytes_of(chunks[i], visit);
    if (thread < n % 16) visit(x[chunk_count * 16 + thread]);
}
