// Block-level CUB: building blocks for a kernel of your own. They are device code only, so NVRTC compiles them.
// Each block sorts one tile of 1024 keys.
//
// Launch: blocks of 128 threads, one for each tile.

#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_store.cuh>

constexpr int THREADS = 128;
constexpr int KEYS_EACH = 8;
constexpr int TILE = THREADS * KEYS_EACH;

extern "C" __global__ void __launch_bounds__(THREADS) block_sort(unsigned* keys, size_t n) {
    // The sort wants each thread to hold neighbouring keys. These two read and write coalesced, and rearrange on chip.
    using Load = cub::BlockLoad<unsigned, THREADS, KEYS_EACH, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Store = cub::BlockStore<unsigned, THREADS, KEYS_EACH, cub::BLOCK_STORE_WARP_TRANSPOSE>;
    using Sort = cub::BlockRadixSort<unsigned, THREADS, KEYS_EACH>;

    // Only one works at a time, so they can share their scratch memory.
    __shared__ union {
        Load::TempStorage load;
        Sort::TempStorage sort;
        Store::TempStorage store;
    } scratch;

    const size_t first = size_t(blockIdx.x) * TILE;
    const int count = min(n - first, size_t(TILE));

    // A short tile is filled up with the largest key, which sorts to the end and is not stored.
    unsigned mine[KEYS_EACH];
    Load(scratch.load).Load(keys + first, mine, count, 0xffffffffu);
    __syncthreads();  // CUB leaves it to us to finish with the scratch memory before it is used again.
    Sort(scratch.sort).Sort(mine);
    __syncthreads();  // Likewise.
    Store(scratch.store).Store(keys + first, mine, count);
}
