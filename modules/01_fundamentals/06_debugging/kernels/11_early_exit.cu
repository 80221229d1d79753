// The blocks of a cluster can read each other's shared memory, but a block's memory goes when it exits. Here each of
// two blocks adds up the other's tile, so neither may leave until the other is done.
#include <cooperative_groups.h>

#include "common.cuh"

extern "C" __global__ void __cluster_dims__(2) buggy(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    const auto cluster = cooperative_groups::this_cluster();
    tile[threadIdx.x] = value_at(x, global_index(), n);
    cluster.sync();
    if (threadIdx.x == 0) atomicAdd(sum, add_up(cluster.map_shared_rank(tile, 1 - cluster.block_rank())));
}

extern "C" __global__ void __cluster_dims__(2) fixed(const unsigned* x, unsigned* sum, unsigned n) {
    __shared__ unsigned tile[THREADS];
    const auto cluster = cooperative_groups::this_cluster();
    tile[threadIdx.x] = value_at(x, global_index(), n);
    cluster.sync();  // Both tiles are full.
    if (threadIdx.x == 0) atomicAdd(sum, add_up(cluster.map_shared_rank(tile, 1 - cluster.block_rank())));
    cluster.sync();  // Both have been read.
}
