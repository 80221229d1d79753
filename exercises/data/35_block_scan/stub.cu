__global__ void scan(const unsigned* x, unsigned* y, int n) {
    // Your kernel.
}

extern "C" void solve(const unsigned* x, unsigned* y, int n) {
    // Launch the kernel.
}
