__global__ void to_grey(const float* rgb, float* grey, int n) {
    // Your kernel.
}

extern "C" void solve(const float* rgb, float* grey, int n) {
    // Launch the kernel.
}
