// A device-level GEMM: name the types, the layouts and three sizes of tile, and CUTLASS writes the kernel that the
// lesson tensor_cores builds by hand, with cp.async, swizzles, ldmatrix and mma.
//
// With -DFUSED its epilogue makes ReLU(A · Bᵀ + bias) while the sums are still in registers.

#include <cutlass/epilogue/thread/linear_combination_relu.h>
#include <cutlass/gemm/device/gemm.h>

using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;  // B is stored as n × k, which is its transpose by columns.
using cutlass::gemm::GemmShape;

// ALIGNMENT is the elements in one access, and must divide the length of every row.
#ifdef FUSED
using Epilogue = cutlass::epilogue::thread::LinearCombinationRelu<Half, ALIGNMENT, float, float>;
#else
using Epilogue = cutlass::epilogue::thread::LinearCombination<Half, ALIGNMENT, float, float>;
#endif
using OfBlock = GemmShape<128, 128, 32>;
using OfWarp = GemmShape<64, 64, 32>;
using OfInstruction = GemmShape<16, 8, 16>;
using TileOrder = cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<8>;
// cp.async cannot copy two bytes. With two stages, CUTLASS goes through registers instead.
constexpr int STAGES = ALIGNMENT > 1 ? 4 : 2;
using Gemm = cutlass::gemm::device::Gemm<Half, Rows, Half, Columns, Half, Rows, float, cutlass::arch::OpClassTensorOp,
                                         cutlass::arch::Sm80, OfBlock, OfWarp, OfInstruction, Epilogue, TileOrder,
                                         STAGES, ALIGNMENT, ALIGNMENT>;

// Returns null, or what went wrong.
extern "C" const char* gemm(const Half* a, const Half* b, const Half* bias, Half* c, int m, int n, int k,
                            cudaStream_t stream) {
    // The epilogue adds beta times a matrix. With a row stride of 0, the bias is every row of that.
    const float alpha = 1, beta = bias ? 1 : 0;
    const Gemm::Arguments arguments{{m, n, k}, {a, k}, {b, k}, {bias, 0}, {c, n}, {alpha, beta}};
    cutlass::Status status = Gemm::can_implement(arguments);
    if (status == cutlass::Status::kSuccess) status = Gemm()(arguments, nullptr, stream);
    return status == cutlass::Status::kSuccess ? nullptr : cutlassGetStatusString(status);
}
