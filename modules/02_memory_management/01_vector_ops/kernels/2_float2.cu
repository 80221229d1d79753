// New: each load and store moves two floats, so a thread has twice as many bytes in flight while it waits.
//
// Launch: blocks of 256 threads, one for each 512 elements. The arrays must start at a multiple of 8 bytes.

extern "C" __global__ void elementwise(const float* a, const float* b, float* c, size_t n) {
    const size_t i = 2 * (size_t(blockIdx.x) * blockDim.x + threadIdx.x);
    if (i + 2 <= n) {
        const float2 x = *reinterpret_cast<const float2*>(a + i);
        const float2 y = *reinterpret_cast<const float2*>(b + i);
        *reinterpret_cast<float2*>(c + i) = make_float2(x.x OP y.x, x.y OP y.y);
    } else if (i < n) {
        c[i] = a[i] OP b[i];  // An odd n leaves one element over.
    }
}
