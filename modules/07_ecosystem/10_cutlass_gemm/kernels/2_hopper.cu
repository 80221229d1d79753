// CUTLASS 3's form: a kernel is a main loop and an epilogue, and a builder picks the parts of each. Here one warp
// starts tensor copies, two warpgroups multiply by wgmma, and the two blocks of a cluster share their copies of B.
//
// With -DFUSED its epilogue makes ReLU(A · Bᵀ + bias).

#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

namespace epilogue = cutlass::epilogue;
using namespace cute;
using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using Hopper = cutlass::arch::Sm90;
using Cores = cutlass::arch::OpClassTensorOp;
using OfBlock = Shape<_128, _256, _64>;
using Cluster = Shape<_2, _1, _1>;

#ifdef FUSED
using Operation = epilogue::fusion::LinCombPerColBiasEltAct<epilogue::thread::ReLu, Half, float, Half, void>;
#else
using Operation = epilogue::fusion::LinearCombination<Half, float, void>;
#endif
// `void` says that no matrix is added, which leaves its shared memory to the main loop's stages.
using Epilogue =
    epilogue::collective::CollectiveBuilder<Hopper, Cores, OfBlock, Cluster, epilogue::collective::EpilogueTileAuto,
                                            float, float, void, Rows, 8, Half, Rows, 8,
                                            epilogue::TmaWarpSpecializedCooperative, Operation>::CollectiveOp;
using Stages = cutlass::gemm::collective::StageCountAutoCarveout<sizeof(Epilogue::SharedStorage)>;
using Loop =
    cutlass::gemm::collective::CollectiveBuilder<Hopper, Cores, Half, Rows, 8, Half, Columns, 8, float, OfBlock,
                                                 Cluster, Stages,
                                                 cutlass::gemm::KernelTmaWarpSpecializedCooperative>::CollectiveOp;
using Kernel = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int>, Loop, Epilogue>;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

// Returns null, or what went wrong.
extern "C" const char* gemm(const Half* a, const Half* b, const Half* bias, Half* c, int m, int n, int k,
                            cudaStream_t stream) {
    // A stride is (row, column, batch), and `{}` is the 1 that the layout has fixed.
    const Kernel::StrideD of_c{n, {}, 0};
    Gemm::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm,
                              {m, n, k},
                              {a, {k, {}, 0}, b, {k, {}, 0}},
                              {{}, nullptr, of_c, c, of_c}};
#ifdef FUSED
    arguments.epilogue.thread.bias_ptr = bias;
#endif
    // Its blocks are persistent, one for each multiprocessor. Unless told how many there are, it asks at every call.
    static const int multiprocessors = cutlass::KernelHardwareInfo::query_device_multiprocessor_count();
    arguments.hw_info.sm_count = multiprocessors;
    arguments.scheduler.max_swizzle_size = 8;
    cutlass::Status status = Gemm::can_implement(arguments);
    if (status == cutlass::Status::kSuccess) status = Gemm().run(arguments, nullptr, stream);
    return status == cutlass::Status::kSuccess ? nullptr : cutlassGetStatusString(status);
}
