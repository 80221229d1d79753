__global__ void merge(const int* a, const int* b, int* c, int m, int n) {
    // Your kernel.
}

extern "C" void solve(const int* a, const int* b, int* c, int m, int n) {
    // Launch the kernel.
}
