// A correct Hopper program. Given a number, it leaves out or spoils that step; the step's comment has words of the
// report.
#include <cooperative_groups.h>
#include <cuda_fp16.h>

#include <cstdio>
#include <cstdlib>

#define STEP(number) if (bug != number)
#define ASM(...) asm volatile(__VA_ARGS__ : "memory")

constexpr int THREADS = 128, HALVES = (64 + 8) * 16, ROUNDS = 3;

__device__ unsigned address(const void* shared) { return __cvta_generic_to_shared(shared); }

__device__ void wait(unsigned barrier, int parity) {
    ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(barrier),
        "r"(parity));
}

__global__ void fill(half* x) {
    for (int i = threadIdx.x; i < HALVES; i += blockDim.x) x[i] = 1;
}

// Each block adds up products of ones, and stores its twin's sums.
__global__ void multiply(const half* x, float* y, int bug) {
    __shared__ alignas(128) half stage[HALVES];
    __shared__ alignas(16) float own[THREADS], twins[THREADS];
    __shared__ unsigned long long barrier, greeting;
    const auto cluster = cooperative_groups::this_cluster();
    const unsigned full = address(&barrier), t = threadIdx.x;
    auto describe = [](const half* tile) {
        return (address(tile) & 0x3ffff) >> 4 | 128 / 16 << 16 | 256ull / 16 << 32;
    };

    // The twins greet each other through a barrier of their own.
    if (t == 0) ASM("mbarrier.init.shared.b64 [%0], 1;" ::"r"(address(&greeting)));
    STEP(12) ASM("fence.mbarrier_init.release.cluster;" ::);  // between `mbarrier.init` and that arrival
    ASM("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::);
    const unsigned twins_greeting =
        __cvta_generic_to_shared(cluster.map_shared_rank(&greeting, 1 - cluster.block_rank()));
    if (t == 0) ASM("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(twins_greeting));
    wait(address(&greeting), 0);

    if (t == THREADS - 1) ASM("mbarrier.init.shared.b64 [%0], 1;" ::"r"(full));
    STEP(1) __syncthreads();                  // has not been initialised
    STEP(2) cudaGridDependencySynchronize();  // a dependent launch and the one before it

    float sums[4] = {};
    for (int round = 0; round < ROUNDS; round++) {
        int bytes = HALVES, parity = 0;
        STEP(3) bytes *= sizeof(half);  // has had 1152 bytes more than it was told to expect
        STEP(4) parity = round % 2;     // its phase of parity 0 lacks 1 of 1 arrivals
        if (t == 0) {
            ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(full), "r"(bytes));
            ASM("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                    address(stage)),
                "l"(x), "n"(sizeof stage), "r"(full));
        }
        STEP(5) wait(full, parity);  // a stage's filling and its reading
        asm volatile(
            "wgmma.fence.sync.aligned;"
            "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
            "wgmma.commit_group.sync.aligned;"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "l"(describe(stage)), "l"(describe(stage + 64 * 16))
            : "memory");
        auto wait_for_product = [&] { asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(sums[0])::"memory"); };
        if (round + 1 < ROUNDS) {
            STEP(6) wait_for_product();  // a `wgmma` that reads a stage and its refilling
        } else {
            STEP(7) wait_for_product();  // an accumulator is used before its `wgmma` has been waited for
        }
        __syncthreads();
    }

    own[t] = sums[0];
    STEP(8) cluster.sync();  // nothing orders
    twins[t] = cluster.map_shared_rank(own, 1 - cluster.block_rank())[t];
    STEP(9) ASM("fence.proxy.async;" ::);  // no proxy fence lies between
    __syncthreads();
    if (t == 0) {
        ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::"l"(
                y + blockIdx.x * THREADS),
            "r"(address(twins)), "n"(sizeof twins));
        STEP(10) ASM("cp.async.bulk.wait_group.read 0;" ::);  // the reuse of its source
        twins[0] = 0;
    }
    STEP(11) cluster.sync();  // may exit while another block of its cluster still uses its shared memory
}

int main(int count, char** words) {
    half* x;
    float *y, results[2 * THREADS] = {};
    cudaMalloc(&x, HALVES * sizeof(half));
    cudaMalloc(&y, sizeof results);
    fill<<<1, THREADS>>>(x);

    cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeClusterDimension},
                                         {cudaLaunchAttributeProgrammaticStreamSerialization}};
    attributes[0].val.clusterDim = {2, 1, 1};
    attributes[1].val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {2, THREADS, 0, 0, attributes, 2};
    int clusters = 0;
    cudaOccupancyMaxActiveClusters(&clusters, multiply, &config);
    cudaLaunchKernelEx(&config, multiply, x, y, count > 1 ? atoi(words[1]) : 0);
    cudaMemcpy(results, y, sizeof results, cudaMemcpyDeviceToHost);
    printf("%d clusters fit; %g and %g\n", clusters, results[0], results[2 * THREADS - 1]);
}
