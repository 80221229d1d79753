#include <mma.h>
using namespace nvcuda::wmma;

__global__ void matmul(const half* a, const half* b, float* c, int m, int n, int k) {
    // Your kernel.
}

extern "C" void solve(const half* a, const half* b, float* c, int m, int n, int k) {
    // Launch the kernel.
}
