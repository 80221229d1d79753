// New: a block looks at its tile first. If no disc's edge crosses it, one number serves for all its pixels. Otherwise
// the block launches a grid for its four quarters. The host never learns how deep that goes.
//
// Launch: blocks of 256 threads, one for each tile of `size` pixels, a power of two from 64 up; then add_up.

#include "discs.cuh"

extern "C" __global__ void adaptive(Scene scene, int grid_left, int grid_top, int size) {
    const int left = grid_left + blockIdx.x * size, top = grid_top + blockIdx.y * size;
    if (left >= scene.side || top >= scene.side) return;
    const int right = min(left + size, scene.side) - 1, bottom = min(top + size, scene.side) - 1;

    // A disc covers the tile if it reaches the furthest pixel, and touches it if it reaches the nearest.
    unsigned covering = 0, touching = 0;
    for (int i = threadIdx.x; i < scene.disc_count; i += THREADS) {
        const Disc disc = scene.discs[i];
        covering += reaches(disc, max(disc.x - left, right - disc.x), max(disc.y - top, bottom - disc.y));
        touching +=
            reaches(disc, max(0, max(left - disc.x, disc.x - right)), max(0, max(top - disc.y, disc.y - bottom)));
    }
    covering = block_sum(covering);
    touching = block_sum(touching);

    if (covering == touching) {
        paint(scene, left, top, size, [=](int, int) { return covering; });
    } else if (size == LEAF) {
        paint_pixel_by_pixel(scene, left, top);
    } else if (threadIdx.x == 0) {
        // A launch is made by each thread that reaches it, so only one may. Fire-and-forget lets the child start at
        // once.
        adaptive<<<dim3(2, 2), THREADS, 0, cudaStreamFireAndForget>>>(scene, left, top, size / 2);
        // A launch that fails, for lack of room in the queue say, tells no one but this thread.
        if (cudaGetLastError() != cudaSuccess) __trap();
    }
}
