// New: the device runs the second pass too. A kernel cannot wait for its children. But a tail launch starts only when
// the grid that made it has ended, with all its children and theirs, and it sees all that they wrote.
//
// Launch: one thread.

#include "2_adaptive.cu"

extern "C" __global__ void tail_launch(Scene scene, int size, unsigned long long* total) {
    const int tiles = (scene.side + size - 1) / size;
    adaptive<<<dim3(tiles, tiles), THREADS, 0, cudaStreamFireAndForget>>>(scene, 0, 0, size);
    add_up<<<scene.side, THREADS, 0, cudaStreamTailLaunch>>>(scene, total);
    if (cudaGetLastError() != cudaSuccess) __trap();
}
