// The job: for each pixel of a square image, how many discs cover it; then the total of those counts.
// All in integers, so that every rung gives the very same picture.
#pragma once

#include "warp.cuh"

struct Disc {
    int x, y, radius;
};

struct Scene {
    const Disc* discs;
    int disc_count;
    int side;
    unsigned* image;
};

constexpr int LEAF = 64;  // The side of the smallest tile.
constexpr int THREADS = 256;

__device__ inline bool reaches(Disc disc, int dx, int dy) { return dx * dx + dy * dy <= disc.radius * disc.radius; }

// The block sets each pixel of a tile, as far as that lies in the image, to value(x, y).
template <class Value>
__device__ void paint(Scene scene, int left, int top, int size, Value value) {
    for (int y = top + threadIdx.x / LEAF; y < min(top + size, scene.side); y += THREADS / LEAF) {
        for (int x = left + threadIdx.x % LEAF; x < min(left + size, scene.side); x += LEAF) {
            scene.image[size_t(y) * scene.side + x] = value(x, y);
        }
    }
}

// Tries every disc on every pixel.
__device__ inline void paint_pixel_by_pixel(Scene scene, int left, int top) {
    paint(scene, left, top, LEAF, [&](int x, int y) {
        unsigned count = 0;
        for (int i = 0; i < scene.disc_count; i++) {
            const Disc disc = scene.discs[i];
            count += reaches(disc, x - disc.x, y - disc.y);
        }
        return count;
    });
}

// Adds the image to `total`, a block for each row.
extern "C" __global__ void add_up(Scene scene, unsigned long long* total) {
    unsigned long long sum = 0;
    for (int x = threadIdx.x; x < scene.side; x += THREADS) sum += scene.image[size_t(blockIdx.x) * scene.side + x];
    sum = block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}
