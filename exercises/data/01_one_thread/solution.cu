__global__ void add(const float* a, const float* b, float* c, int n) { c[0] = a[0] + b[0]; }

extern "C" void solve(const float* a, const float* b, float* c, int n) { add<<<1, 1>>>(a, b, c, n); }
