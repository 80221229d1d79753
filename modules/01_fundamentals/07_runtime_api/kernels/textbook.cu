// SAXPY, y = a·x + y, as a CUDA book would write it: the kernel, its host code and `main` in one file, on the runtime
// API. The numbered steps are those of src/with_cudarc.rs.
//
//     nvcc textbook.cu && ./a.out      with a GPU
//     cuda_emu -- textbook.cu          without one

#include <cstdio>
#include <cstdlib>
#include <vector>

// C++ lets you ignore what a call returns, and the program would then go on with garbage. So every call is wrapped.
#define CHECK(call)                                                                        \
    do {                                                                                   \
        const cudaError_t error = (call);                                                  \
        if (error != cudaSuccess) {                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(error)); \
            return error;                                                                  \
        }                                                                                  \
    } while (0)

__global__ void saxpy(float a, const float* x, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

// x and y are on the host. `extern "C"` is only here so that the lesson can find this function by its name.
extern "C" cudaError_t saxpy_on_device(float a, const float* x, float* y, int n) {
    // 1. Allocate. A device pointer has the same type as any other, so only its name says that the host cannot use it.
    const size_t bytes = n * sizeof(float);
    float *d_x, *d_y;
    CHECK(cudaMalloc(&d_x, bytes));
    CHECK(cudaMalloc(&d_y, bytes));

    // 2. Copy in. The destination comes first, and the size is in bytes.
    CHECK(cudaMemcpy(d_x, x, bytes, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(d_y, y, bytes, cudaMemcpyHostToDevice));

    // 3. Launch. The compiler checks the arguments. `<<<>>>` returns nothing, so a refusal has to be asked for.
    const int threads = 256, blocks = (n + threads - 1) / threads;
    saxpy<<<blocks, threads>>>(a, d_x, d_y, n);
    CHECK(cudaGetLastError());

    // 4. Copy out. This waits for the kernel, and so is where a fault in the kernel comes out.
    CHECK(cudaMemcpy(y, d_y, bytes, cudaMemcpyDeviceToHost));

    // 5. Free. An early return above skips this, and leaks.
    CHECK(cudaFree(d_x));
    CHECK(cudaFree(d_y));
    return cudaSuccess;
}

int main() {
    const int n = 1000;
    std::vector<float> x(n), y(n, 1.0f);
    for (int i = 0; i < n; i++) x[i] = i;
    if (saxpy_on_device(2.0f, x.data(), y.data(), n) != cudaSuccess) return EXIT_FAILURE;

    int wrong = 0;
    for (int i = 0; i < n; i++) wrong += y[i] != 2.0f * i + 1.0f;
    printf("%d of %d elements are wrong\n", wrong, n);
    return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
