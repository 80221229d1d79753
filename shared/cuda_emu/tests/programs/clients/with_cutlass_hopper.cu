// CUTLASS's warp-specialised GEMM for Hopper: tensor copies with multicast in a cluster of two, and `wgmma`.
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cstdio>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using namespace cute;
using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using Hopper = cutlass::arch::Sm90;
using Cores = cutlass::arch::OpClassTensorOp;
using Block = Shape<_128, _64, _64>;
using Cluster = Shape<_2, _1, _1>;

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    Hopper, Cores, Block, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float, float, Half, Rows, 8, Half,
    Rows, 8, cutlass::epilogue::TmaWarpSpecializedCooperative>::CollectiveOp;
using Loop =
    cutlass::gemm::collective::CollectiveBuilder<Hopper, Cores, Half, Rows, 8, Half, Columns, 8, float, Block, Cluster,
                                                 cutlass::gemm::collective::StageCount<3>,
                                                 cutlass::gemm::KernelTmaWarpSpecializedCooperative>::CollectiveOp;
using Kernel = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int>, Loop, Epilogue>;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

int main() {
    constexpr int M = 300, N = 136, K = 328;
    Half *a, *b, *c, *d;
    for (Half** matrix : {&a, &b, &c, &d}) cudaMallocManaged(matrix, M * K * sizeof(Half));
    for (int i = 0; i < M * K; i++) a[i] = Half(i % 97 * i % 5 - 2), b[i] = Half(i % 3 - 1), c[i] = Half(i % 7);

    const Kernel::StrideC across{N, {}, 0};
    Gemm::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm,
                              {M, N, K},
                              {a, {K, {}, 0}, b, {K, {}, 0}},
                              {{2.0f, 1.0f}, c, across, d, across}};
    // So few that each block takes several tiles.
    arguments.hw_info.sm_count = 4;
    if (Gemm().run(arguments) != cutlass::Status::kSuccess) return 1;
    cudaDeviceSynchronize();

    int wrong = 0;
    for (int row = 0; row < M; row++) {
        for (int column = 0; column < N; column++) {
            float sum = 0;
            for (int k = 0; k < K; k++) sum += float(a[row * K + k]) * float(b[column * K + k]);
            wrong += float(d[row * N + column]) != 2 * sum + float(c[row * N + column]);
        }
    }
    printf("%d wrong\n", wrong);
}
