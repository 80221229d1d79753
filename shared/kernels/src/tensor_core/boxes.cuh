// Sends a warp's 16 rows of sums out through shared memory and TMA, 128 bytes of each row at a time. The warp does not
// wait for them to arrive, so the stores overlap its next tile.
#pragma once

#include "wgmma.cuh"

constexpr int WARP_ROWS = 16;

template <int COUNT>
struct alignas(1024) BoxesOf {
    char at[COUNT][WARP_ROWS * TILE_BYTES];
};
using Boxes = BoxesOf<2>;  // One is filled while TMA reads the other.

// `finish(left, right, y, x)` turns the sums at (y, x) and (y, x + 1) into a Pair<Out>. `store(box, x, is_narrow)` asks
// TMA to store the box whose first column is x. Where the rows do not fill the last box, it is narrow and not swizzled.
// The caller must wait_for_stores<0>() before the block ends.
template <class Out, class Sum, int COUNT, int TURNS, class Finish, class Store>
__device__ __forceinline__ void store_in_boxes(const Sum (&sums)[COUNT], BoxesOf<TURNS>& boxes, Finish finish,
                                               Store store) {
    constexpr int COLS = 2 * COUNT, BOX_COLS = TILE_BYTES / sizeof(Out), BOXES = (COLS + BOX_COLS - 1) / BOX_COLS;
    static_assert(COLS % 16 == 0, "stmatrix writes 16 x 16 elements");
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int left = 0; left < COLS; left += BOX_COLS) {
        const int width = COLS - left < BOX_COLS ? COLS - left : BOX_COLS;
        char* box = boxes.at[left / BOX_COLS % TURNS];
        auto at = [&](int y, int x) {
            return box + (width == BOX_COLS ? swizzled(y, x * sizeof(Out)) : (y * width + x) * sizeof(Out));
        };
        Pair<Out> pairs[BOX_COLS / 4];
#pragma unroll
        for (int i = 0; i < BOX_COLS / 2; i += 2) {
            if (2 * i >= width) continue;
            const int2 place = place_of_pair(i);
            pairs[i / 2] = finish(sums[left / 2 + i], sums[left / 2 + i + 1], place.y, left + place.x);
        }

        // With an odd number of boxes, the first is also the one that the last tile ended with.
        left == 0 && BOXES % 2 ? wait_for_stores<0>() : wait_for_stores<TURNS - 1>();
        __syncwarp();  // Lane 0 has seen the last store from this box finish.
        if constexpr (sizeof(Out) == 2) {
#pragma unroll
            for (int x = 0; x < BOX_COLS; x += 16) {
                if (x >= width) continue;
                unsigned words[4];
#pragma unroll
                for (int i = 0; i < 4; i++) memcpy(&words[i], &pairs[x / 4 + i], sizeof(unsigned));
                store_matrices(at(lane % 16, x + lane / 16 * 8), words);
            }
        } else {
#pragma unroll
            for (int i = 0; i < BOX_COLS / 2; i += 2) {
                if (2 * i >= width) continue;
                *reinterpret_cast<Pair<Out>*>(at(place_of_pair(i).y, place_of_pair(i).x)) = pairs[i / 2];
            }
        }
        publish_to_tma();
        __syncwarp();  // The box is full.
        if (lane == 0) store(box, left, width < BOX_COLS);
    }
}

// The same into a matrix whose map has boxes of 16 rows, with the corner at (row0, col0), through an epilogue of
// product.cuh.
template <class Out, class Sum, int COUNT, class Epilogue>
__device__ __forceinline__ void store_by_tma(const Sum (&sums)[COUNT], Boxes& boxes, const TensorMap& map, int row0,
                                             int col0, Epilogue epilogue) {
    static_assert(2 * COUNT * sizeof(Out) % TILE_BYTES == 0, "a narrow box needs a map of its own");
    store_in_boxes<Out>(
        sums, boxes, [&](Sum left, Sum right, int y, int x) { return epilogue(left, right, row0 + y, col0 + x); },
        [&](const char* box, int x, bool) { store_box(map, row0, (col0 + x) * sizeof(Out), box); });
}
