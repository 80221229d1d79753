__global__ void histogram(const unsigned char* x, unsigned* bins, int n) {
    // Your kernel.
}

extern "C" void solve(const unsigned char* x, unsigned* bins, int n) {
    // Launch the kernel.
}
