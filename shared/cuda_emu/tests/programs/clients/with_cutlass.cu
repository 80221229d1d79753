// CUTLASS's pipelined tensor-core GEMM, at a size that is no multiple of its tile.
#include <cutlass/gemm/device/gemm.h>

#include <cstdio>

using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Gemm = cutlass::gemm::device::Gemm<Half, Rows, Half, Rows, float, Rows, float, cutlass::arch::OpClassTensorOp,
                                         cutlass::arch::Sm80>;

int main() {
    constexpr int M = 50, N = 24, K = 88;
    Half *a, *b;
    float* c;
    cudaMallocManaged(&a, M * K * sizeof(Half));
    cudaMallocManaged(&b, K * N * sizeof(Half));
    cudaMallocManaged(&c, M * N * sizeof(float));
    for (int i = 0; i < M * K; i++) a[i] = Half(i * i % 9 - 4);
    for (int i = 0; i < K * N; i++) b[i] = Half(i % 11 - 5);

    if (Gemm()({{M, N, K}, {a, K}, {b, N}, {c, N}, {c, N}, {2.0f, 0.0f}}) != cutlass::Status::kSuccess) return 1;
    cudaDeviceSynchronize();

    int wrong = 0;
    for (int row = 0; row < M; row++) {
        for (int column = 0; column < N; column++) {
            float sum = 0;
            for (int k = 0; k < K; k++) sum += float(a[row * K + k]) * float(b[k * N + column]);
            wrong += c[row * N + column] != 2 * sum;
        }
    }
    printf("%d wrong\n", wrong);
}
