// All memory and no arithmetic: y = x. Each thread moves four floats as one 16-byte value, the widest load there is
// on most GPUs, so that enough bytes are in flight to keep the memory busy.
extern "C" __global__ void move_bytes(const float* x, float* y, size_t n) {
    size_t first = 4 * (size_t(blockIdx.x) * blockDim.x + threadIdx.x);
    if (first + 4 <= n) {
        *reinterpret_cast<float4*>(y + first) = *reinterpret_cast<const float4*>(x + first);
    } else {
        for (size_t i = first; i < n; ++i) y[i] = x[i];
    }
}
