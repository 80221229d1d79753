__global__ void add(const float* a, const float* b, float* c, int n) {
    int i = threadIdx.x;
    c[i] = a[i] + b[i];
}

extern "C" void solve(const float* a, const float* b, float* c, int n) { add<<<1, n>>>(a, b, c, n); }
