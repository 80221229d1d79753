// New: four floats, 16 bytes, in each load and store.
//
// Launch: blocks of 256 threads, one for each 1024 elements. The arrays must start at a multiple of 16 bytes.

extern "C" __global__ void elementwise(const float* a, const float* b, float* c, size_t n) {
    const size_t i = 4 * (size_t(blockIdx.x) * blockDim.x + threadIdx.x);
    if (i + 4 <= n) {
        const float4 x = *reinterpret_cast<const float4*>(a + i);
        const float4 y = *reinterpret_cast<const float4*>(b + i);
        *reinterpret_cast<float4*>(c + i) = make_float4(x.x OP y.x, x.y OP y.y, x.z OP y.z, x.w OP y.w);
    } else {
        // One thread finds the last one to three elements here, and those after it find none.
#pragma unroll 1
        for (size_t j = i; j < n; j++) c[j] = a[j] OP b[j];
    }
}
