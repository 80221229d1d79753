// A kernel's arguments arrive in constant memory too. So a small table can be passed by value: there is no copy to make
// beforehand, and two launches can have different tables.
struct Table {
    float values[TERMS];
};

extern "C" __global__ void argument(const float* x, float* y, size_t n, Table table) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float at = x[i], sum = 0;
#pragma unroll
    for (int k = 0; k < TERMS; ++k) sum = fmaf(sum, at, table.values[k]);
    y[i] = sum;
}
