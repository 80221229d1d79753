// The kernel of textbook.cu, alone. The host finds it by name, so `extern "C"` keeps C++ from mangling that.
//
// Launch: a thread for each element, in blocks of any size.

extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
